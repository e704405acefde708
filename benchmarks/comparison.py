"""The speed of `monitor.compare` as a ratio to Evidently's report, on the same pandas frames.

    python benchmarks/comparison.py DIRECTORY --evidently PYTHON [--rows 100000 1000000] [--repeats 3]

PYTHON is the interpreter of an environment with evidently, pyarrow and pandas<3. DIRECTORY receives the files.
Each side runs in its own process, and is timed from the frames in memory to the HTML file on disk. The first call
includes the library's imports; of the later calls, the fastest is reported.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
from pathlib import Path

from speed import generate_sample

import monitor

JOB_PATH = Path(__file__).with_name("comparison_job.py")
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "ITERATIVE_DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"}


def time_job(python, job, directory, repeats):
    """Return the seconds of each call of `job`, by clock."""
    command = [python, JOB_PATH, job, directory, str(1 + repeats)]
    process = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=os.environ | NO_TELEMETRY)
    return json.loads(process.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--evidently", required=True, metavar="PYTHON")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    compileall.compile_dir(Path(monitor.__file__).parent, quiet=1)

    print("| Rows in each frame | Evidently's report | Call | Clock | compare | Evidently | Ratio |")
    print("|--:|---|---|---|--:|--:|--:|")
    for row_count in arguments.rows:
        directory = arguments.directory / f"comparison-{row_count}"
        for seed, name in enumerate(("baseline", "period")):
            generate_sample(directory / f"{name}.parquet", row_count, seed)
        own = time_job(sys.executable, "compare", directory, arguments.repeats)
        for job in ("classification_and_drift", "auc_and_drift"):
            peer = time_job(arguments.evidently, job, directory, arguments.repeats)
            for call, calls in (("first", slice(1)), ("later", slice(1, None))):
                for clock in ("wall", "CPU"):
                    own_seconds, peer_seconds = min(own[clock][calls]), min(peer[clock][calls])
                    print(
                        f"| {row_count:,} | {job} | {call} | {clock} | {own_seconds:.2f} s | {peer_seconds:.2f} s "
                        f"| {peer_seconds / own_seconds:.1f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
