"""The model as a small library: what `export` hands over, and what the benchmark measures."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tmbench.base.paths import TEMPLATES
from tmbench.base.templating import render
from tmbench.compiler.code import Pointer
from tmbench.compiler.engines.common.vectors import requirement
from tmbench.compiler.lowering import Simd
from tmbench.compiler.program import Program
from tmbench.model.graph import Tensor
from tmbench.runtimes.builtin.cpp import Writer
from tmbench.runtimes.builtin.functions import Functions, functions_of, invoke_lines, reset_lines
from tmbench.runtimes.builtin.interface import Interface, Port, port_of
from tmbench.runtimes.builtin.vector_check import vector_check

_INCLUDE = re.compile(rb'^#include "([^"]+)"', re.MULTILINE)
# A float type, or a float's literal.
_FLOAT = re.compile(r"\bfloat\b|\bdouble\b|[.e][-+]?\d+f\b|__builtin_(inf|nan)f")
_OCTAL = np.array([b"\\%03o" % byte for byte in range(256)], "S4")
_CHARACTERS_A_LINE = 4 * 64


@dataclass(frozen=True)
class Memory:
    """An array of the library. An empty one is declared, but not defined."""

    symbol: str
    size: int
    attribute: str = ""


@dataclass(frozen=True)
class ByteArray:
    size: int
    text: str  # its initialiser


@dataclass(frozen=True)
class ModelCode:
    interface: Interface
    files: Mapping[str, bytes]  # all but those that depend on where memory is placed
    weights: bytes
    steps: Functions
    writer: Writer

    @property
    def name(self) -> str:
        return self.interface.name

    @property
    def entry_points(self) -> tuple[str, ...]:
        own = ("reset", "invoke", "input", "output", *["init"] * self.interface.external)
        return tuple(f"{self.name}_{function}" for function in own)


def render_library(
    program: Program,
    name: str,
    arena_size: int,
    simd: Simd = "portable",
    *,
    external: bool = False,
    exported: bool = False,
) -> ModelCode:
    """Writes the library's sources.

    An export's kernels get a folder and a namespace of their own. Two exports may come from
    different versions or flags, so they must share no function.
    """
    writer = Writer(program, name)

    def ports(tensors: Sequence[Tensor], pointers: Sequence[Pointer]) -> tuple[Port, ...]:
        return tuple(port_of(t, writer.address(p)) for t, p in zip(tensors, pointers, strict=True))

    steps = functions_of(program, writer, name)
    functions = [function for functions in steps.values() for function in functions]
    invoke, reset = list(invoke_lines(program, writer, steps)), list(reset_lines(program, writer))
    check = vector_check(writer)
    interface = Interface(
        name,
        arena_size,
        scratch_size=program.sizes["arena"],
        state_size=program.sizes["persistent"],
        external=external,
        checks_vectors=bool(check.lines),
        inputs=ports(program.graph.inputs, program.inputs),
        outputs=ports(program.graph.outputs, program.outputs),
    )
    parts = (reset, *writer.structs, *(function.lines for function in functions))
    kernels = f"{name}_kernels" if exported else "kernels"
    values = {
        "api": interface,
        "name": name,
        "steps": functions,
        "invoke": invoke,
        "reset": reset,
        "check": check,
        "sizes": program.sizes,
        "structs": writer.structs,
        "headers": sorted(writer.headers),
        "kernels": kernels,
        "exported": exported,
        "code_in_ram": bool(program.loops),
        "requirement": requirement(simd),
        "floats": any(_FLOAT.search(line) for lines in parts for line in lines),
    }
    weights = bytes(writer.weights)
    files = {
        f"{name}.h": render("builtin/model.h.j2", **values),
        f"{name}_internal.h": render("builtin/internal.h.j2", **values),
        f"{name}.cc": render("builtin/model.cc.j2", **values),
        f"{name}_weights.h": render("builtin/weights.h.j2", name=name, weights=byte_array(weights)),
        **{f"{kernels}/{path}": text for path, text in _kernel_files(writer.headers).items()},
    }
    return ModelCode(interface, files, weights, steps, writer)


def render_memory(code: ModelCode, arrays: Iterable[Memory], weights_section: str | None) -> bytes:
    return render(
        "builtin/memory.cc.j2",
        api=code.interface,
        arrays=[array for array in arrays if array.size],
        weights_section=weights_section or f".rodata.{code.name}_weights",
    )


def byte_array(data: bytes) -> ByteArray:
    """Writes the data as a string literal, which compiles far faster than a list of numbers."""
    data = data.removesuffix(b"\0")  # the literal ends with one of its own
    text = _OCTAL[np.frombuffer(data, np.uint8)].tobytes().decode()
    starts = range(0, len(text) or 1, _CHARACTERS_A_LINE)
    lines = (f'"{text[start : start + _CHARACTERS_A_LINE]}"' for start in starts)
    return ByteArray(len(data) + 1, "\n".join(lines))


def _kernel_files(headers: Iterable[str]) -> dict[str, bytes]:
    """Reads the headers and all that they include, so that a model has only the kernels it uses."""
    files: dict[str, bytes] = {}
    waiting = sorted(headers)
    while waiting:
        path = waiting.pop()
        if path not in files:
            files[path] = (TEMPLATES / "kernels" / path).read_bytes()
            for included in _INCLUDE.findall(files[path]):
                beside = posixpath.join(posixpath.dirname(path), included.decode())
                waiting.append(posixpath.normpath(beside))
    return files
