"""Shows that reading, planning, rendering and parsing the log grow in step with the operators."""

import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from tmbench.compiler.program import compile_graph
from tmbench.compiler.settings import Settings
from tmbench.firmware.log import parse_log
from tmbench.model.graph import Graph, Operator, Quantization, Subgraph, Tensor
from tmbench.model.reader import parse_model
from tmbench.model.writer import write_model
from tmbench.runtimes.builtin.library import render_library

T = TypeVar("T")
SIZES = (1_000, 10_000)
REPEATS = 3
LOG_READS = 20  # one reading is too quick to time


def residual_network(operators: int) -> Graph:
    """Repeats a fully connected layer, each with its own weights, and an ADD that skips it."""
    rng = np.random.default_rng(0)
    quantization = Quantization((0.05,), (0,))
    tensors = [Tensor("input", "int8", (1, 16), quantization)]
    nodes = []
    for pair in range(operators // 2):
        source = len(tensors) - 1
        weights = rng.integers(-127, 128, (16, 16), np.int8).tobytes()
        tensors += [
            Tensor(f"weights{pair}", "int8", (16, 16), quantization, weights),
            Tensor(f"dense{pair}", "int8", (1, 16), quantization),
            Tensor(f"sum{pair}", "int8", (1, 16), quantization),
        ]
        nodes += [
            Operator("FULLY_CONNECTED", (source, source + 1, -1), (source + 2,)),
            Operator("ADD", (source, source + 2), (source + 3,)),
        ]
    return Graph((Subgraph(tuple(tensors), tuple(nodes), (0,), (len(tensors) - 1,)),))


def convolutional_chain(operators: int) -> Graph:
    """Chains convolutions that widen and narrow in turn, so that every pair can run by rows."""
    rng = np.random.default_rng(0)
    quantization = Quantization((0.05,), (0,))
    options = {"padding": "SAME", "stride_h": 1, "stride_w": 1}
    tensors = [Tensor("input", "int8", (1, 12, 12, 4), quantization)]
    nodes = []
    for number in range(operators):
        source, channels, taps = len(tensors) - 1, *((4, 3) if number % 2 else (32, 1))
        weights = rng.integers(-127, 128, (channels, taps, taps, tensors[-1].shape[3]), np.int8)
        tensors += [
            Tensor(f"weights{number}", "int8", weights.shape, quantization, weights.tobytes()),
            Tensor(f"conv{number}", "int8", (1, 12, 12, channels), quantization),
        ]
        nodes.append(Operator("CONV_2D", (source, source + 1, -1), (source + 2,), options))
    return Graph((Subgraph(tuple(tensors), tuple(nodes), (0,), (len(tensors) - 1,)),))


def planning_by_rows(operators: int) -> float:
    graph = parse_model(write_model(convolutional_chain(operators))).graph
    return timed(lambda: compile_graph(graph, settings=Settings(optimize="ram")), repeats=1)[1]


def log_of(operators: int) -> bytes:
    """Makes a log in the form of tflm_benchmark's, with a time stamp before each line."""
    totals = '"Unique Tag","Total ticks across all events with that tag."'
    lines = [
        *("Configured arena size = 64", totals, '"total number of ticks", 0', "Input CRC32: 0x1"),
        *["ADD took 1 ticks (0 ms)."] * operators,
        *(totals, f'"total number of ticks", {operators}', "Output CRC32: 0x2"),
        "[[ Table ]]: Arena",
        *("Total | 2 | 100.00", "NonPersistent | 1 | 50.00", "Persistent | 1 | 50.00"),
        "[[ Table ]]: Allocations",
        *(f"Data | {row} | 0 | 0 | 0 | 0.00" for row in range(7)),
    ]
    return "".join(f"[12:00:00.000] {line}\r\n" for line in lines).encode()


def timed(work: Callable[[], T], repeats: int = REPEATS) -> tuple[T, float]:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        value = work()
        times.append(time.process_time() - start)
    return value, min(times)


def stages(operators: int) -> list[float]:
    content = write_model(residual_network(operators))
    model, reading = timed(lambda: parse_model(content))
    program, planning = timed(lambda: compile_graph(model.graph))
    _, rendering = timed(lambda: render_library(program, "model", program.arena_size))
    log = log_of(operators)
    _, parsing = timed(lambda: [parse_log(log) for _ in range(LOG_READS)])
    total = reading + planning + rendering
    return [reading, planning, rendering, total, parsing / LOG_READS, planning_by_rows(operators)]


def main() -> None:
    small, large = map(stages, SIZES)
    print("| Operators | Read | Lower and plan | Render | Total | Parse the log | Plan by rows |")
    print("|---" * 7 + "|")
    for size, times in zip(SIZES, (small, large), strict=True):
        print(
            f"| {size:,} | " + " | ".join(f"{1000 * seconds:,.0f} ms" for seconds in times) + " |"
        )
    print(
        "| Ratio | " + " | ".join(f"{b / a:.1f}" for a, b in zip(small, large, strict=True)) + " |"
    )


if __name__ == "__main__":
    main()
