"""Speed and memory, as ratios to reference implementations measured in the same run.

    python benchmarks/speed.py DIRECTORY [first monthly parts release idle evaluate shapes huge] [--nannyml PYTHON]
        [--release PYTHON]

DIRECTORY receives the generated data, about 5 GB. Commands are timed as whole processes, alternately, and the
fastest of `--repeats` runs is reported. `monitor run` always uses its default settings.
"""

import argparse
import compileall
import functools
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import duckdb

import monitor
from monitor.config.writing import format_toml_value

BENCHMARK_DIRECTORY = Path(__file__).parent
MILLION = 1_000_000
MONTHS = [f"{2021 + month // 12}-{month % 12 + 1:02}" for month in range(61)]
DAYS = [str(date(2025, 1, 1) + timedelta(days=day)) for day in range(365)]
MONITOR = [sys.executable, "-m", "monitor"]
# A child's peak memory starts from its parent's, so a small parent starts each command.
TIMER_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    mebibytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.mebibytes:,.0f} MiB"


def time_command(*command):
    output = subprocess.run(
        [sys.executable, "-c", TIMER_SCRIPT, *map(str, command)], check=True, stdout=subprocess.PIPE
    )
    return Cost(*map(float, output.stdout.split()))


def measure_alternately(repeats, *measurements):
    return [
        min(costs) for costs in zip(*([measure() for measure in measurements] for _ in range(repeats)), strict=True)
    ]


def generate_sample(path, row_count, seed, features=10, digits=6, columns="*", text_ids=False):
    """Write customers with about 4% churn and an AUC near 0.76, in row groups as large as pandas writes them."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)

    def build_uniform(stream):
        return f"((hash(hash(i * 1000 + {stream}) // 2 + {seed}) >> 11) + 0.5) / 2 ** 53"

    normals = ", ".join(
        f"round(sqrt(-2 * ln({build_uniform(n)})) * cos(2 * pi() * {build_uniform(500 + n)}), 4) AS x{n}"
        for n in range(1, features - 1)
    )
    customer = "'C-' || md5(i::VARCHAR)[:16]" if text_ids else "i"
    with duckdb.connect() as connection:
        connection.execute(
            f"""COPY (SELECT {columns} FROM (
                SELECT {customer} AS customer_id, round(probability, {digits}) AS score,
                    ({build_uniform(998)} < probability)::BIGINT AS churn, COLUMNS('^x'),
                    ['basic', 'basic', 'plus', 'premium'][1 + (hash(i + {seed}) % 4)::INT] AS plan,
                    ['north', 'south', 'east', 'west', 'central'][1 + (hash(i * 7) % 5)::INT] AS region
                FROM (
                    SELECT *, 1 / (1 + exp(3.7 - 0.8 * x1 - 0.6 * x2 - 0.1 * {build_uniform(999)})) AS probability
                    FROM (SELECT i, {normals} FROM range({row_count}) AS numbers(i))
                )
            )) TO '{path}' {"(ROW_GROUP_SIZE 1048576)" if path.suffix == ".parquet" else ""}"""
        )


def generate_dataset(directory, suffix, periods, row_count, **shape):
    for seed, name in enumerate(["train", "test", *periods]):
        generate_sample(directory / f"{name}.{suffix}", row_count, seed, **shape)
    return directory


def write_config(work_directory, data, suffix, periods, models=1, python=sys.executable, **settings):
    """Write a config into `work_directory`, and return the command that runs it."""
    work_directory.mkdir(parents=True, exist_ok=True)
    files = {name: str(data / f"{name}.{suffix}") for name in ("train", "test")}
    files["periods"] = [str(data / f"{period}.{suffix}") for period in periods]
    model = {"score": "score", "outcome": "churn", "id": "customer_id", **files, **settings}
    lines = "".join(f"{key} = {format_toml_value(value)}\n" for key, value in model.items())
    (work_directory / "monitor.toml").write_text(
        "".join(f"[models.churn{number}]\n{lines}" for number in range(models))
    )
    return [python, "-P", "-m", "monitor", "run", "--config", work_directory / "monitor.toml"]


def time_first_run(directory, *settings, **overrides):
    shutil.rmtree(directory / "work", ignore_errors=True)
    return time_command(*write_config(directory / "work", *settings, **overrides))


def time_reference(script, python, data, suffix, periods):
    return time_command(python, BENCHMARK_DIRECTORY / script, data, data / "reference.html", suffix, *periods)


def print_cost(label, monitor_cost, reference_cost=None, name=""):
    comparison = (
        f"; {name} {reference_cost}: {reference_cost.seconds / monitor_cost.seconds:.2f} times as fast"
        if reference_cost
        else ""
    )
    print(f"{label}: {monitor_cost}{comparison}", flush=True)


def benchmark_first_run(directory, options):
    for suffix in ("parquet", "csv"):
        inputs = (generate_dataset(directory / "year", suffix, MONTHS[:12], options.rows), suffix, MONTHS[:12])
        monitor_cost, notebook = measure_alternately(
            options.repeats,
            lambda inputs=inputs: time_first_run(directory, *inputs),
            lambda inputs=inputs: time_reference("notebook.py", sys.executable, *inputs),
        )
        print_cost(f"First run, {suffix}", monitor_cost, notebook, "notebook")
        if options.nannyml:
            print_cost(
                f"First run, {suffix}",
                monitor_cost,
                time_reference("nannyml_job.py", options.nannyml, *inputs),
                "NannyML",
            )


def prepare_next_period(directory, data, suffix, periods, **settings):
    """Store all of `periods` but the last, and return a function that times a run on a copy of that store."""
    time_first_run(directory, data, suffix, periods[:-1], **settings)
    stored = (directory / "work").replace(tempfile.mkdtemp(prefix="stored", dir=directory))

    def time_next_period():
        shutil.rmtree(directory / "work", ignore_errors=True)
        shutil.copytree(stored, directory / "work")
        subprocess.run(["sync"], check=True)
        return time_command(*write_config(directory / "work", data, suffix, periods, **settings))

    return time_next_period


def benchmark_monthly_run(directory, options):
    data = generate_dataset(directory / "year", "parquet", MONTHS, options.rows)
    *monitor_costs, notebook = measure_alternately(
        options.repeats,
        *(prepare_next_period(directory, data, "parquet", MONTHS[: stored + 1]) for stored in (12, 60)),
        lambda: time_reference("notebook.py", sys.executable, data, "parquet", MONTHS[:1]),
    )
    for stored, cost in zip((12, 60), monitor_costs, strict=True):
        print_cost(f"One more period, {stored} stored", cost, notebook, "notebook")


def benchmark_parts(directory, options):
    """Time one more period with a horizon or a window, against the same run without. The same customers recur."""
    variants = {
        "Neither": {},
        "A horizon": {"horizons": {"early": {"outcome": "early", "outcome_window": "1 month"}}},
        "A window of 3 months": {"windows": ["3 months"]},
    }
    for row_count in (options.rows // 50, options.rows):
        columns = "*, churn * (customer_id % 2) AS early"
        data = generate_dataset(directory / f"parts{row_count}", "parquet", MONTHS[:3], row_count, columns=columns)
        features = [*(f"x{number}" for number in range(1, 9)), "plan", "region"]
        prepare = functools.partial(prepare_next_period, directory, data, "parquet", MONTHS[:3], features=features)
        costs = measure_alternately(options.repeats, *(prepare(**settings) for settings in variants.values()))
        for name, cost in zip(variants, costs, strict=True):
            print(f"{name}, {row_count:,} rows: {cost}, {cost.seconds / costs[0].seconds - 1:+.0%}", flush=True)


def benchmark_release(directory, options):
    """Time a first run and one more period beside the release that `--release` has installed."""
    shapes = {
        "7 months, Parquet": ("year", "parquet", MONTHS[:7], options.rows, {}),
        "4 months, CSV": ("year", "csv", MONTHS[:4], options.rows, {}),
        "10 models": ("small", "parquet", MONTHS[:3], 20_000, {"models": 10}),
        "30 days": ("daily", "parquet", DAYS[:30], 10_000, {"frequency": "day"}),
    }
    for label, (name, suffix, periods, row_count, settings) in shapes.items() if options.release else ():
        inputs = (directory, generate_dataset(directory / name, suffix, periods, row_count), suffix, periods)
        sides = [settings | {"python": python} for python in (sys.executable, options.release)]
        first_runs = [functools.partial(time_first_run, *inputs, **side) for side in sides]
        print_cost(f"First run, {label}", *measure_alternately(options.repeats, *first_runs), "release")
        next_periods = [prepare_next_period(*inputs, **side) for side in sides]
        print_cost(f"One more period, {label}", *measure_alternately(options.repeats, *next_periods), "release")


def benchmark_idle_run(directory, options):
    data = generate_dataset(directory / "year", "parquet", MONTHS[:12], options.rows)
    time_first_run(directory, data, "parquet", MONTHS[:12])
    config = ("--config", directory / "work" / "monitor.toml")
    commands = {"Nothing new": ("run", *config), "status": ("status", *config), "--help": ("--help",)}
    *monitor_costs, imports = measure_alternately(
        options.repeats * 3,
        *(lambda arguments=arguments: time_command(*MONITOR, *arguments) for arguments in commands.values()),
        lambda: time_command(sys.executable, "-c", "import pandas, sklearn.metrics"),
    )
    for name, cost in zip(commands, monitor_costs, strict=True):
        print_cost(name, cost, imports, "importing pandas and sklearn.metrics")


def benchmark_evaluate(directory, options):
    import numpy as np
    from scipy.stats import ks_2samp
    from sklearn.metrics import average_precision_score, roc_auc_score

    def evaluate_with_sklearn(outcome, score):
        lift = outcome[np.argsort(-score)[: len(score) // 10]].mean() / outcome.mean()
        ks = ks_2samp(score[outcome == 1], score[outcome == 0], method="asymp")
        return roc_auc_score(outcome, score), average_precision_score(outcome, score), ks, lift

    def time_call(function, *arguments):
        start = time.perf_counter()
        function(*arguments)
        return time.perf_counter() - start

    generator = np.random.default_rng(1)
    for intercept in (-3.7, 0):
        for row_count in (10_000, 100_000, MILLION, 10 * MILLION):
            score = 1 / (1 + np.exp(-generator.normal(intercept, 1, row_count)))
            sample = ((generator.random(row_count) < score).astype(int), score)
            monitor_cost, reference_cost = measure_alternately(
                max(options.repeats, MILLION // row_count),
                lambda sample=sample: time_call(monitor.evaluate, *sample),
                lambda sample=sample: time_call(evaluate_with_sklearn, *sample),
            )
            label = f"evaluate, {row_count:,} rows, {sample[0].mean():.0%} events"
            reference = f"scikit-learn and scipy {reference_cost * 1000:,.1f} ms"
            speedup = reference_cost / monitor_cost
            print(f"{label}: {monitor_cost * 1000:,.2f} ms; {reference}: {speedup:.1f} times as fast")


def benchmark_shapes(directory, options):
    """Time each shape at a tenth of its size and at its full size. A ratio above ten means superlinear growth."""

    def print_growth(label, small, large):
        largest = max(path.stat().st_size for path in (directory / "work").rglob("*.html"))
        growth = f"{large.seconds / small.seconds:.1f} times the time of a tenth ({small})"
        print(f"{label}: {large}, {growth}; the largest page has {largest / 1000:,.0f} kB", flush=True)

    def time_shape(name, periods, row_count, shape=None, **settings):
        data = generate_dataset(directory / name, "parquet", periods, row_count, **shape or {})
        return time_first_run(directory, data, "parquet", periods, **settings)

    print_growth("500 features", *(time_shape(f"wide{n}", MONTHS[:3], 50_000, {"features": n}) for n in (50, 500)))
    print_growth("50 models", *(time_shape("small", MONTHS[:3], 20_000, models=n) for n in (5, 50)))
    print_growth("365 days", *(time_shape("daily", DAYS[:n], 10_000, frequency="day") for n in (36, 365)))
    sizes = (options.rows // 10, options.rows)
    print_growth("Text ids", *(time_shape(f"text{n}", MONTHS[:1], n, {"text_ids": True}) for n in sizes))

    def time_late_outcomes(row_count):
        data = generate_dataset(directory / f"text{row_count}", "parquet", [], row_count, text_ids=True)
        generate_sample(data / "scores" / "2021-01.parquet", row_count, 2, columns="* EXCLUDE (churn)", text_ids=True)
        generate_sample(data / "late" / "2021-01.parquet", row_count, 2, columns="customer_id, churn", text_ids=True)
        inputs = (data, "parquet", ["scores/2021-01"])
        time_first_run(directory, *inputs)
        return time_command(*write_config(directory / "work", *inputs, outcomes=str(data / "late" / "*.parquet")))

    print_growth("Late outcomes", *map(time_late_outcomes, sizes))


def benchmark_huge_period(directory, options):
    for row_count in (10 * options.rows, 30 * options.rows, 100 * options.rows):
        data = generate_dataset(directory / "huge", "parquet", [], options.rows, features=4, digits=17)
        generate_sample(data / "2021-01.parquet", row_count, 2, features=4, digits=17)
        print_cost(
            f"One period of {row_count:,} distinct scores", time_first_run(directory, data, "parquet", MONTHS[:1])
        )
        (data / "2021-01.parquet").unlink()


def main():
    benchmarks = {
        "first": benchmark_first_run,
        "monthly": benchmark_monthly_run,
        "parts": benchmark_parts,
        "release": benchmark_release,
        "idle": benchmark_idle_run,
        "evaluate": benchmark_evaluate,
        "shapes": benchmark_shapes,
        "huge": benchmark_huge_period,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("benchmarks", nargs="*", default=list(benchmarks))
    parser.add_argument("--rows", type=int, default=MILLION)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--nannyml", metavar="PYTHON", help="the Python of an environment that has NannyML")
    parser.add_argument("--release", metavar="PYTHON", help="the Python of an environment that has an earlier release")
    options = parser.parse_args()
    compileall.compile_dir(Path(monitor.__file__).parent, quiet=1)
    directory = options.directory.absolute() / f"rows{options.rows}"
    for name in options.benchmarks:
        benchmarks[name](directory, options)
        for path in (directory / "work", *directory.glob("stored*")):
            shutil.rmtree(path, ignore_errors=True)


if __name__ == "__main__":
    main()
