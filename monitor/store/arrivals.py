"""The days on which each period's scores and outcomes arrived."""

from datetime import date

from monitor.schemas.status import Arrival
from monitor.store.database import Database


class ArrivalRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    def list_arrivals(self, model: str, horizon: str = "") -> list[Arrival]:
        """Return the arrivals of the model's own outcome or of one `horizon`, oldest first."""
        query = "SELECT period, arrived_on, coverage FROM arrivals WHERE model = ? AND horizon = ? ORDER BY id"
        return [Arrival(*row) for row in self._database.query(query, model, horizon)]

    def record_arrival(self, model: str, period: str, arrived_on: date, coverage: float, horizon: str = "") -> None:
        """Add an arrival, unless the period's previous one has the same `coverage`."""
        query = "SELECT arg_max(coverage, id) FROM arrivals WHERE model = ? AND horizon = ? AND period = ?"
        if self._database.query(query, model, horizon, period)[0][0] != coverage:
            values = {"model": model, "period": period, "arrived_on": arrived_on, "coverage": coverage}
            self._database.insert("arrivals", id=self._database.get_next_id("arrivals"), horizon=horizon, **values)

    def rename_horizon(self, model: str, old_name: str, new_name: str) -> None:
        query = "UPDATE arrivals SET horizon = ? WHERE model = ? AND horizon = ?"
        self._database.query(query, new_name, model, old_name)

    def delete_arrivals(self, model: str, period: str) -> None:
        self._database.query("DELETE FROM arrivals WHERE model = ? AND period = ?", model, period)
