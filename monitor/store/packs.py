"""The repository of what each committee pack said about each model."""

from monitor.core import periods
from monitor.core.serialization import from_json, to_json
from monitor.schemas.pack import PackRecord
from monitor.store.database import Database


class PackRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save_record(self, record: PackRecord) -> None:
        self._database.upsert("packs", {"model": record.model, "period": record.period}, document=to_json(record))

    def has_record(self, model: str, period: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM packs WHERE model = ? AND period = ?", model, period))

    def get_previous_records(self, period: str) -> dict[str, PackRecord]:
        """Return, by model, the record of the newest pack that precedes `period` and has its frequency."""
        rows = self._database.query(
            "SELECT model, period, document FROM packs WHERE period < ? ORDER BY period", period
        )
        frequency = periods.get_frequency(period)
        newest = {model: document for model, earlier, document in rows if periods.get_frequency(earlier) == frequency}
        return {model: from_json(PackRecord, document) for model, document in newest.items()}
