"""One side of benchmarks/comparison.py. It prints the seconds of each call as JSON.

    python benchmarks/comparison_job.py JOB DIRECTORY CALL_COUNT

Evidently has two jobs: its classification preset, which like `compare` has curves and tables; and AUC alone, the least
that measures the ranking. Both add the PSI of the score and of every feature, and its default tests.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd


def write_monitor_report(baseline, period, path):
    import monitor

    monitor.compare(baseline, period, score="score", outcome="churn", id="customer_id").to_html(path)


def write_evidently_report(baseline, period, path, *, has_curves):
    import evidently
    from evidently import metrics, presets

    monitored = baseline.columns.drop(["customer_id", "churn"]).tolist()
    numeric = [name for name in monitored if baseline[name].dtype.kind == "f"]
    definition = evidently.DataDefinition(
        id_column="customer_id",
        numerical_columns=numeric,
        categorical_columns=[name for name in monitored if name not in numeric],
        classification=[evidently.BinaryClassification(target="churn", prediction_probas="score")],
    )
    reference, current = (evidently.Dataset.from_pandas(frame, definition) for frame in (baseline, period))
    performance = presets.ClassificationPreset() if has_curves else metrics.RocAuc()
    report = evidently.Report([performance, presets.DataDriftPreset(monitored, method="psi")], include_tests=True)
    report.run(current_data=current, reference_data=reference).save_html(str(path))


JOBS = {
    "compare": write_monitor_report,
    "classification_and_drift": partial(write_evidently_report, has_curves=True),
    "auc_and_drift": partial(write_evidently_report, has_curves=False),
}


def main(job, directory, call_count):
    baseline, period = (pd.read_parquet(Path(directory) / f"{name}.parquet") for name in ("baseline", "period"))
    report_path, seconds = Path(directory) / f"{job}.html", {"wall": [], "CPU": []}
    for _ in range(int(call_count)):
        report_path.unlink(missing_ok=True)
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        JOBS[job](baseline, period, report_path)
        seconds["wall"].append(time.perf_counter() - wall_start)
        seconds["CPU"].append(time.process_time() - cpu_start)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
