"""The repository of the measurements that span several periods."""

from monitor.core.serialization import from_json, to_json
from monitor.schemas.measurement import PooledMeasurement
from monitor.store.database import Database


class PooledRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get_fingerprints(self, model: str) -> dict[str, str]:
        """Return the fingerprint of each period's measurement."""
        return dict(self._database.query_cached("SELECT period, key FROM pooled_measurements WHERE model = ?", model))

    def get_measurement(self, model: str, period: str) -> PooledMeasurement:
        query = "SELECT document FROM pooled_measurements WHERE model = ? AND period = ?"
        return from_json(PooledMeasurement, self._database.query(query, model, period)[0][0])

    def save_measurement(self, model: str, period: str, measurement: PooledMeasurement, fingerprint: str) -> None:
        identity: dict[str, object] = {"model": model, "period": period}
        self._database.upsert("pooled_measurements", identity, key=fingerprint, document=to_json(measurement))

    def delete_measurement(self, model: str, period: str) -> None:
        self._database.query("DELETE FROM pooled_measurements WHERE model = ? AND period = ?", model, period)
