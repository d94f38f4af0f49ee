"""Asks LiteRT, in a child process, since a damaged model can crash it or make it hang."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import msgpack

from tmbench.base.errors import ToolError
from tmbench.base.processes import run_python
from tmbench.model.costs import macs
from tmbench.model.graph import Model
from tmbench.model.samples.inputs import Sample

INSTALL = 'add the extra tmbench[convert], with `pip install ".[convert]"` in its source folder'

_CHILD = Path(__file__).with_name("litert_child.py")
_LEAST_SECONDS = 30.0
_MOST_SECONDS_PER_SAMPLE = 60.0
_SECONDS_PER_MAC = 1e-7
_REASON_LENGTH = 200


def is_installed(package: str = "ai_edge_litert") -> bool:
    return importlib.util.find_spec(package) is not None


def case(
    model: Model,
    samples: Sequence[Sample],
    shapes: Sequence[Sequence[int]],
    subgraph: int = 0,
    reset: bool = False,
) -> dict[str, Any]:
    """Describes one model and its samples for the child process."""
    chosen = model.graph.subgraphs[subgraph]
    return {
        "content": model.content,
        "subgraph": subgraph,
        "inputs": [
            (index, chosen.tensors[index].type, shape)
            for index, shape in zip(chosen.inputs, shapes, strict=True)
        ],
        "outputs": chosen.outputs,
        "samples": samples,
        "reset": reset,
    }


def ask(task: str, request: Any, model: Model, samples: int) -> dict[str, Any]:
    """Returns the child's answer, with any failure under "error". The time allowed grows with the
    model and with the number of samples.
    """
    main = model.graph.main
    work = sum(macs(main, operator) or 0 for operator in main.operators)
    seconds = _LEAST_SECONDS + samples * min(
        0.1 + work * _SECONDS_PER_MAC, _MOST_SECONDS_PER_SAMPLE
    )
    try:
        done = run_python(_CHILD, msgpack.encode((task, request)), seconds)
    except ToolError:
        return {"error": f"it gave no answer in {seconds:.0f} s"}
    if done.returncode:
        return {"error": f"it crashed, with the status {done.returncode}"}
    answer: dict[str, Any] = msgpack.decode(done.stdout)
    if "error" in answer:
        answer["error"] = " ".join(answer["error"].split())[:_REASON_LENGTH].rstrip(".")
    return answer
