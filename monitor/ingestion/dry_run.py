"""Reading a model's sources as a run would, without storing any rows."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from monitor.config import ModelConfig, QueryConfig
from monitor.core import periods
from monitor.engines.protocol import Engine
from monitor.errors import InputError, MonitorError
from monitor.ingestion import id_matching, reading
from monitor.ingestion.context import ModelContext
from monitor.ingestion.discovery import BASELINE_ROLES, find_sources, list_period_roles
from monitor.schemas.measurement import ColumnSchema
from monitor.sources.database import QuerySource
from monitor.sources.inference import infer_schema
from monitor.sources.selection import Role, list_stored_columns, read_source
from monitor.sources.table import Source, Table


@dataclass
class SourceValidationResult:
    """The totals and errors from reading one role's sources."""

    role: Role
    horizon: str = ""
    source_count: int = 0  # read without an error
    inapplicable_count: int = 0  # sources of outcomes that have only the model's other outcomes
    row_count: int = 0
    periods: set[str] = field(default_factory=set)
    errors: list[MonitorError] = field(default_factory=list)
    missing_columns: dict[str, list[str]] = field(default_factory=dict)  # monitored columns, by source name


def validate_sources(context: ModelContext) -> Iterator[SourceValidationResult]:
    """Yield a result for each role that the model configures."""
    model_context, schema = context, None
    for role, horizon in (*((role, "") for role in BASELINE_ROLES), *list_period_roles(model_context.model)):
        context = model_context.select_horizon(horizon)
        if getattr(context.model, role) is None:
            continue
        validator, result = _SourceValidator(context.model, schema), SourceValidationResult(role, horizon)
        try:
            sources = _select_sources(context, role)
        except MonitorError as error:
            sources, result.errors = [], [error]
        for source in sources:
            context.report_progress(f"reading {source.name}")
            try:
                validator.validate_source(context.engine, source, result)
            except MonitorError as error:
                result.errors.append(error)
        schema = validator.schema
        yield result


def _select_sources(context: ModelContext, role: Role) -> list[Source]:
    """Return every file of `role`, or a per-period query for its newest period only."""
    sources, setting = find_sources(context, role), getattr(context.model, role)
    if not isinstance(setting, QueryConfig):
        return sources
    frequency = context.model.frequency
    last_day = periods.get_start_date(periods.get_period(context.today, frequency)) - timedelta(days=1)
    return sources[-1:] or [QuerySource(f"the {role} query", setting, periods.get_period(last_day, frequency))]


@dataclass
class _SourceValidator:
    model: ModelConfig
    schema: ColumnSchema | None = None  # known once the test sample is read

    def validate_source(self, engine: Engine, source: Source, result: SourceValidationResult) -> None:
        """Add the source's totals to `result`, or raise its error."""
        source.get_signature()  # rejects a file that exceeds the size limit
        read_source(source, engine, self.model, functools.partial(self._scan_table, engine, source, result))

    def _scan_table(self, engine: Engine, source: Source, result: SourceValidationResult, table: Table) -> None:
        model, role = self.model, result.role
        if role == "test" and self.schema is None:
            self.schema = infer_schema(engine, table, model)
        schema = self.schema or ColumnSchema(is_weighted=True, classes=tuple(model.class_columns))
        with reading.open_selection(engine, table, model, schema, role) as selection:
            if not selection.is_applicable:
                result.inapplicable_count += 1
                return
            # Counting a column makes the engine validate each of its values. The outcome's labels are not all known
            # without the test sample.
            counts = "".join(f", count({name})" for name in selection.columns if self.schema or name != "outcome")
            relation = f"({selection.query}) AS selected"
            row_count, *_ = engine.fetch_rows(f"SELECT count(*){counts} FROM {relation}")[0]
            if selection.period_column:
                period_by_value = reading.parse_period_column(engine, table, model, selection.period_column, relation)
                result.periods.update(period_by_value.values())
            elif role == "periods" or (role == "outcomes" and not id_matching.is_undated(source, (), model)):
                result.periods.add(reading.parse_period_from_name(source, model))
        if role in BASELINE_ROLES and not row_count:
            raise InputError(source.name, "it has no rows", "Export it again.")
        expected_names = [column.name for column in list_stored_columns(model, schema, role)]
        if missing_names := [name for name in expected_names if not table.find_column(name)]:
            result.missing_columns[source.name] = missing_names
        result.source_count += 1
        result.row_count += row_count
