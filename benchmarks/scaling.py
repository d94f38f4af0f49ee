"""Shows that reading, planning and rendering grow in step with the number of operators."""

import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from tmbench.compiler.program import compile_graph
from tmbench.model.graph import Graph, Operator, Quantization, Subgraph, Tensor
from tmbench.model.reader import parse_model
from tmbench.model.writer import write_model
from tmbench.runtimes.builtin.library import render_library

T = TypeVar("T")
SIZES = (1_000, 10_000)
REPEATS = 3


def residual_network(operators: int) -> Graph:
    """Pairs of a fully connected layer, with weights of its own, and an ADD that skips it."""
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


def timed(work: Callable[[], T]) -> tuple[T, float]:
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        value = work()
        times.append(time.process_time() - start)
    return value, min(times)


def stages(operators: int) -> list[float]:
    content = write_model(residual_network(operators))
    model, reading = timed(lambda: parse_model(content))
    program, planning = timed(lambda: compile_graph(model.graph))
    _, rendering = timed(lambda: render_library(program, "model", program.arena_size))
    return [reading, planning, rendering, reading + planning + rendering]


def main() -> None:
    small, large = map(stages, SIZES)
    print("| Operators | Read | Lower and plan | Render | Total |\n|---|---|---|---|---|")
    for size, times in zip(SIZES, (small, large), strict=True):
        print(f"| {size:,} | " + " | ".join(f"{seconds:.2f} s" for seconds in times) + " |")
    print(
        "| Ratio | " + " | ".join(f"{b / a:.1f}" for a, b in zip(small, large, strict=True)) + " |"
    )


if __name__ == "__main__":
    main()
