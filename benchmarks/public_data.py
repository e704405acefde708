"""The statuses and the label-free estimates of a monthly run on two public data sets.

    python -m benchmarks.public_data DIRECTORY

DIRECTORY holds `bank` (UCI Bank Marketing) and `retail` (UCI Online Retail), each scored and split into test.csv and
periods/YYYY-MM.csv. The exit code is 1 if a target is missed.
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tables import print_header, print_row
from monitor import Monitor
from monitor.schemas.report import TrendPoint

COLUMNS = {"retail": ("customer_id", "churn"), "bank": ("contact_id", "subscribed")}
STATUSES = ("green", "pending", "amber", "red")
ESTIMATED_METRICS = ("event_rate", "gini", "ks", "top_decile_lift")


def evaluate_months(data_directory, id_column, outcome_column):
    """Run the monitor on one data set, and return its months, oldest first."""
    settings = {
        "score": "score",
        "id": id_column,
        "outcome": outcome_column,
        "test": str(data_directory / "test.csv"),
        "periods": str(data_directory / "periods" / "*.csv"),
        "overdue_after": "never",
    }
    with TemporaryDirectory() as directory:
        config = Path(directory) / "monitor.toml"
        config.write_text(
            "[models.model]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        )
        monitor = Monitor(config)
        monitor.run()
        periods = sorted(path.stem for path in (data_directory / "periods").glob("*.csv"))
        return [TrendPoint.from_result(monitor.result(period=period)) for period in periods]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory.resolve()
    months = {name: evaluate_months(directory / name, *columns) for name, columns in COLUMNS.items()}
    statuses = {name: [point.status for point in points] for name, points in months.items()}
    print_header("Months by status", *STATUSES)
    for name, values in statuses.items():
        print_row(name, *map(values.count, STATUSES))
    print_header("Months in which the estimate's interval holds", *ESTIMATED_METRICS)
    for name, points in months.items():
        counts = (sum(not point.compare_with_estimate(metric) for point in points) for metric in ESTIMATED_METRICS)
        print_row(name, *(f"{count} of {len(points)}" for count in counts))
    return 0 if statuses["retail"].count("green") >= 4 and set(statuses["bank"]) <= {"amber", "red"} else 1


if __name__ == "__main__":
    sys.exit(main())
