"""Asks onnxruntime, in a child process with a limit on its memory and its time."""

import re
import signal
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from msgspec import msgpack

from tmbench.base.errors import ToolError
from tmbench.base.processes import run_python
from tmbench.converter.net import CannotMend
from tmbench.model import limits
from tmbench.model.graph import Array
from tmbench.model.operators.shapes import Shape

_CHILD = Path(__file__).with_name("runtime_child.py")
_SPARE_MEMORY = 2 << 30
_COPIES_OF_THE_MODEL = 8  # the request, onnxruntime's own forms of it, and the answer
_LEAST_SECONDS = 10.0
_SECONDS_PER_NODE = 2e-3
_SECONDS_PER_RUN = 1.0
# On Linux the child limits its processor time, so that a busy machine does not change the result.
_PATIENCE = 30 if sys.platform == "linux" else 3
_REASON_LENGTH = 400
# Error codes, and places in onnxruntime's own source.
_NOISE = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(?:cc|h):\d+ (?:[^()]*\([^()]*\))?")


class RuntimeRefusal(CannotMend):
    """onnxruntime does not run the model."""


class Found(NamedTuple):
    type: str  # by NumPy's name
    shape: Shape
    data: bytes  # empty unless it was asked for

    @property
    def values(self) -> Array:
        return np.frombuffer(self.data, self.type).reshape(self.shape)


def run(
    model: onnx.ModelProto,
    feeds: Sequence[Mapping[str, Array]],
    without_data: Collection[str] = (),
) -> list[dict[str, Found]]:
    """Returns, for each feed, the model's outputs by name."""
    content, names = model.SerializeToString(), [value.name for value in model.graph.output]
    request = {
        "model": content,
        "feeds": [
            {name: (array.dtype.name, array.shape, array.tobytes()) for name, array in feed.items()}
            for feed in feeds
        ],
        "with_data": [name not in without_data for name in names],
        "most_bytes": limits.FILE_BYTES,
        "memory": _SPARE_MEMORY + _COPIES_OF_THE_MODEL * len(content),
    }
    seconds = _LEAST_SECONDS + _SECONDS_PER_NODE * len(model.graph.node)
    answer = _ask(request, seconds + _SECONDS_PER_RUN * len(feeds))
    if "error" in answer:
        reason = " ".join(_NOISE.sub("", answer["error"]).split())[:_REASON_LENGTH].rstrip(".")
        raise RuntimeRefusal(f"onnxruntime cannot run it: {reason}")
    return [
        {
            n: Found(type, tuple(shape), data)
            for n, (type, shape, data) in zip(names, run, strict=True)
        }
        for run in answer["runs"]
    ]


def _ask(request: dict[str, Any], seconds: float) -> dict[str, Any]:
    try:
        encoded = msgpack.encode({**request, "seconds": seconds})
        done = run_python(_CHILD, encoded, seconds * _PATIENCE)
    except ToolError:
        return {"error": f"it gave no answer in {seconds * _PATIENCE:.0f} s"}
    if sys.platform == "linux" and done.returncode == -signal.SIGPROF:
        return {"error": f"it took more than {seconds:.0f} s"}
    if done.returncode:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return {"error": f"it ended with the status {done.returncode}. {last}"}
    answer: dict[str, Any] = msgpack.decode(done.stdout)
    return answer
