"""The benchmark keeps working as the code under it changes."""

import subprocess
import sys

from tests.support import ROOT


def test_diagnosis_benchmark_one_baseline_prints_every_table():
    command = [sys.executable, ROOT / "benchmarks" / "diagnosis.py", "--baselines", "1", "--periods", "1"]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert "Traceback" not in finished.stderr, finished.stderr
    causes = finished.stdout.partition("The planted cause is named first")[2]
    flipped = next(line for line in causes.splitlines() if line.startswith("a feature flips its sign"))
    assert flipped.count("100.0%") == 4
    assert "Mean absolute error of the AUC estimate" in finished.stdout
