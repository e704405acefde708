"""The stages of a run, applied to data frames in an in-memory engine: parse, fit the baseline, measure, evaluate."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from monitor.config import ModelConfig
from monitor.core.model_versions import assign_baselines
from monitor.engines.duckdb import open_memory_engine
from monitor.engines.protocol import PeriodRows
from monitor.errors import InputError
from monitor.evaluation.composition import PeriodEvaluator
from monitor.evaluation.horizons import fit_with_horizons
from monitor.evaluation.model_versions import fit_model_version, measure_versions, split_samples
from monitor.ingestion.discovery import snapshot_source
from monitor.ingestion.staging import Stager
from monitor.schemas.measurement import BaselineProfile
from monitor.schemas.result import ResultDocument
from monitor.sources.dataframes import FrameSource
from monitor.sources.inference import infer_schema
from monitor.sources.selection import Role, read_source
from monitor.store.loads import StoredPartition

_BASELINE_VERSION = 1


def create_frame_sources(baseline: Any, period: Any, train: Any, validation: Any) -> dict[Role, FrameSource]:
    """Return the sources by role, each named after its argument of `compare`. `train` and `validation` may be None."""
    sources: dict[Role, FrameSource] = {
        "test": FrameSource("baseline", baseline),
        "periods": FrameSource("period", period),
    }
    if train is not None:
        sources["train"] = FrameSource("train", train)
    if validation is not None:
        sources["validation"] = FrameSource("validation", validation)
    return sources


def evaluate_frames(
    model_name: str, period_name: str, model: ModelConfig, sources: Mapping[Role, FrameSource]
) -> ResultDocument:
    """Return the result of `sources["periods"]` as one period, against a baseline fitted on the other sources."""
    with open_memory_engine() as engine:
        schema = read_source(sources["test"], engine, model, lambda table: infer_schema(engine, table, model))
        stager = Stager(engine, model_name, model, schema, "", datetime.now(UTC), lambda message: None)
        partitions = _stage_frames(stager, sources, period_name)
        scores = partitions.pop("periods")
        samples = [(partition, partition.file) for sample in partitions.values() for partition in sample]
        baselines: dict[str | None, BaselineProfile] = {
            label: fit_model_version(engine, model, _BASELINE_VERSION, schema, own_samples, label)
            for label, own_samples in split_samples(engine, samples).items()
        }
        versions = assign_baselines([each.model_versions for each in scores], list(filter(None, baselines)))
        baselines = baselines or {None: fit_with_horizons(engine, model, _BASELINE_VERSION, schema, samples)}
        rows = PeriodRows(scores, files=[partition.file for partition in scores])
        measurement = measure_versions(engine, rows, versions, baselines)
    return PeriodEvaluator(model_name, period_name, model).evaluate(measurement, baselines)


def _stage_frames(
    stager: Stager, sources: Mapping[Role, FrameSource], period_name: str
) -> dict[Role, list[StoredPartition]]:
    """Return each role's partitions. With `period_column`, the period's frame has one for each of its periods."""
    futures = stager.stage_sources(
        [snapshot_source(source, role, None) for role, source in sources.items()], period_name
    )
    partitions = {role: future.result().partitions for role, future in zip(sources, futures, strict=True)}
    for role, source in sources.items():
        if not any(partition.row_count for partition in partitions[role]):
            raise InputError(source.name, "it has no rows", "Check the filter that selected it.")
    return partitions
