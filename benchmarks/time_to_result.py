"""Wall-clock times of whole commands. Run it on an idle machine."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODEL = Path(__file__).resolve().parents[2] / "shared/models/tflm/person_detect.tflite"
RUN = ("run", str(MODEL), "--target", "stm32l4r5zi")
FIT = ("fit", str(MODEL), "--build-dir", "for-fit")  # so that it reuses nothing of `run`
# Each has a label, its arguments and an aim in seconds. They run in this order, in one folder.
COMMANDS = (
    ("`run`, empty build folder", RUN, 2.0),
    ("`run`, nothing changed", RUN, 1.2),
    ("`fit`, all chips, empty build folder", FIT, 15.0),
    ("`fit`, all chips, nothing changed", FIT, 15.0),
    ("`analyze`", ("analyze", str(MODEL)), 1.0),
    ("`--help`", ("--help",), 0.2),
)
REPEATS = 5


def seconds(arguments: tuple[str, ...], folder: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "tmbench", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    rounds = []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            rounds.append([seconds(arguments, folder) for _, arguments, _ in COMMANDS])
    print(f"| Command | Median of {REPEATS} | Aim |\n|---|---|---|")
    for (label, _, aim), times in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
        print(f"| {label} | {statistics.median(times):.2f} s | {aim:g} s |")


if __name__ == "__main__":
    main()
