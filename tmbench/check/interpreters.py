"""The interpreters that can serve as the reference. Each runs in a child process."""

import importlib.util
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from tmbench.check import litert_model
from tmbench.model.graph import Model, Operator, Subgraph


@dataclass(frozen=True)
class Interpreter:
    name: str  # as --reference takes it
    title: str
    package: str  # as it is imported
    version_file: str  # inside the package
    if_missing: str
    child: str  # the script, in this folder, that reads tasks and writes answers
    content: Callable[[Model], bytes]  # the file that it is given, with the same tensors' indices
    lacks: Callable[[Operator, Subgraph], bool]  # it cannot run this operator
    # Whether this interpreter may compute the operator differently from TFLM. The flag says that
    # the difference found is one step.
    computes_otherwise: Callable[[Operator, Subgraph, bool], bool]
    pinned: str = ""  # the only version that gives the verdicts that were tested

    def cannot_vouch_for(self, operators: Iterable[str]) -> str:
        return (
            f"{self.title} cannot stand in for TFLM's {', '.join(sorted(operators))} here. The "
            "tflite-micro wheel can check it, on Linux x86-64"
        )

    @property
    def folder(self) -> Path | None:
        """The folder of its package, or None if that is not installed."""
        spec = importlib.util.find_spec(self.package)
        return Path(spec.origin).parent if spec and spec.origin else None


TFLM = Interpreter(
    name="tflm",
    title="TFLM",
    package="tflite_micro",
    version_file="python/tflite_micro/_version.py",
    if_missing=(
        "the tflite-micro wheel is not installed. It exists for Linux x86-64 only, and elsewhere "
        '`pip install ".[tools]"` brings LiteRT to check with'
    ),
    child="tflm_child.py",
    content=lambda model: model.content,
    lacks=lambda *_: False,
    computes_otherwise=lambda *_: False,
    pinned="0.dev20261023182759",  # as in pyproject.toml
)
LITERT = Interpreter(
    name="litert",
    title="LiteRT",
    package="ai_edge_litert",
    version_file="__init__.py",
    if_missing='LiteRT is not installed. `pip install ".[tools]"` brings it',
    child="litert_child.py",
    content=litert_model.content,
    lacks=litert_model.lacks,
    computes_otherwise=litert_model.computes_otherwise,
)
INTERPRETERS = {interpreter.name: interpreter for interpreter in (TFLM, LITERT)}


def interpreter_named(name: str | None) -> Interpreter:
    """Without a name, this picks the first interpreter that is installed."""
    if name:
        return INTERPRETERS[name]
    return next((found for found in INTERPRETERS.values() if found.folder), TFLM)
