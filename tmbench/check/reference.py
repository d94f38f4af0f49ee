"""What the reference answers: TFLM's own wheel, or LiteRT in its place, in a child process."""

import hashlib
import re
import signal
import struct
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from flatbuffers.table import Table
from msgspec import msgpack

from tmbench.base.errors import ToolError
from tmbench.base.files import write_whole
from tmbench.base.processes import run_python
from tmbench.check.defects import wrong_answer
from tmbench.check.interpreters import TFLM, Interpreter
from tmbench.check.promise import TensorId, writers
from tmbench.model.costs import macs
from tmbench.model.graph import Graph, Model, Operator
from tmbench.model.reader import OFFLINE_PLAN
from tmbench.model.schema import MODEL, SUBGRAPH
from tmbench.model.state import has_state

Samples = Sequence[Sequence[bytes]]
Layers = dict[TensorId, bytes | int]  # operators' outputs: their values, or their CRC32
_Task = dict[str, Any]  # what the interpreter's child reads
_Answer = dict[str, Any]  # and what it writes

_CACHE_FILE = "reference.bin"
_LARGEST_CACHED = 256 << 20
_SPARE_ARENA = 32 << 20  # pages that stay untouched cost nothing
_LARGEST_ARENA = (2 << 30) - 4096  # TFLM keeps its size in an int, and crashes on more
_MOST_MEMORY = 8 << 30
_LEAST_SECONDS = 10.0
_MOST_SECONDS_PER_SAMPLE = 300.0
_SECONDS_PER_STEP = 2e-7  # a MAC or an element, at a small fraction of the wheel's real speed
_REASON_LINES = 3
_PATIENCE = 30  # seconds of waiting, for each second of processor time that is allowed


@dataclass(frozen=True)
class HostArena:
    """The arena that the wheel used, on a 64-bit host with reference kernels. Not for sizing."""

    total: int
    non_persistent: int
    persistent: int


@dataclass(frozen=True)
class Reference:
    version: str | None = None  # None if the wheel did not start
    unavailable: str | None = None  # why there is no answer to trust
    outputs: tuple[tuple[bytes, ...], ...] = ()  # per sample; () if the model needed more data
    tensors: tuple[Layers, ...] = ()  # per sample; of a called subgraph, its last call's
    layers_unavailable: str | None = None  # why the main subgraph's are missing
    arena: HostArena | None = None
    bad_input: bool = False  # TFLM accepted the model, then reported an error in an inference
    wrong: str | None = None  # TFLM ran without an error, and this is why its answer is wrong
    by: Interpreter = TFLM


def run_reference(
    model: Model,
    samples: Samples,
    *,
    layers: bool = False,
    as_crc: Set[TensorId] = frozenset(),
    reset_between: bool = False,
    seconds: float | None = None,
    cache: Path | None = None,
    by: Interpreter = TFLM,
) -> Reference:
    """`seconds` limits the processor time; by default it grows with the work. `cache` is a folder
    that keeps the last answer, which is used again for the same request to the same wheel."""
    if lacking := {o.name for s in model.graph.subgraphs for o in s.operators if by.lacks(o, s)}:
        return Reference(unavailable=by.cannot_vouch_for(lacking), by=by)
    tasks = [_task(model, samples, reset_between, seconds, by)]
    if layers:
        tasks += _showing_layers(tasks[0], model.graph, as_crc)
    try:
        version, answers = _ask(tasks, cache, by)
    except _NoWheel as error:
        return Reference(unavailable=str(error), by=by)
    return _reference(model, version, tasks, answers, by)


def run_references(
    cases: Sequence[tuple[Model, Samples]],
    *,
    reset_between: bool = False,
    seconds: float | None = None,
    by: Interpreter = TFLM,
) -> list[Reference]:
    """Runs several models in one child process.

    One that crashes TFLM does not affect the others.
    """
    tasks = [_task(model, samples, reset_between, seconds, by) for model, samples in cases]
    try:
        version, answers = _ask(tasks, None, by)
    except _NoWheel as error:
        return [Reference(unavailable=str(error), by=by)] * len(cases)
    return [
        _reference(model, version, [task], [answer], by)
        for (model, _), task, answer in zip(cases, tasks, answers, strict=True)
    ]


class _NoWheel(Exception):
    pass


def _ask(tasks: Sequence[_Task], cache: Path | None, by: Interpreter) -> tuple[str, list[_Answer]]:
    if (package := by.folder) is None:
        raise _NoWheel(by.if_missing)
    child = Path(__file__).with_name(by.child)
    request = msgpack.encode(tasks)
    # The checksum covers the request and the answer, so a file that is cut off or altered is not
    # used.
    seal = hashlib.sha256(request)
    if cache:
        for source in (child, *package.glob(by.version_file)):
            seal.update(source.read_bytes())
        with suppress(OSError):
            kept = (cache / _CACHE_FILE).read_bytes()
            if kept[: seal.digest_size] == _sealed(seal, reply := kept[seal.digest_size :]):
                version, answers = msgpack.decode(reply)
                return version, answers
    reply = _ask_child(child, request, by, max(task["seconds"] for task in tasks))
    version, answers = msgpack.decode(reply)
    # A crash or a time-out may be the machine's doing, so it is not remembered.
    if cache and len(reply) <= _LARGEST_CACHED and not any(a["status"] for a in answers):
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
            write_whole(cache / _CACHE_FILE, _sealed(seal, reply) + reply)
    return version, answers


def _sealed(seal: "hashlib._Hash", reply: bytes) -> bytes:
    seal = seal.copy()
    seal.update(reply)
    return seal.digest()


def _ask_child(child: Path, request: bytes, by: Interpreter, seconds: float) -> bytes:
    patience = min(_PATIENCE * seconds, 24 * 3600)
    try:  # TFLM's child limits its own processor time, which a busy machine stretches
        done = run_python(child, request, patience)
    except ToolError:
        raise _NoWheel(f"{by.title} gave no result in {patience:.0f} s") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines() or [f"status {done.returncode}"]
        raise _NoWheel(f"{by.title} failed: {lines[-1]}")
    return done.stdout


def _task(
    model: Model, samples: Samples, reset: bool, seconds: float | None, by: Interpreter
) -> _Task:
    graph = model.graph
    tensors = [tensor for subgraph in graph.subgraphs for tensor in subgraph.tensors]
    operators = [(subgraph, op) for subgraph in graph.subgraphs for op in subgraph.operators]
    resources = {op.options.get("shared_name") for _, op in operators if _is_var_handle(op)}
    steps = sum(macs(*pair) for pair in operators) + sum(tensor.size for tensor in tensors)
    per_sample = min(steps * _SECONDS_PER_STEP, _MOST_SECONDS_PER_SAMPLE)
    # Room for every tensor at once, with its records and its share of 32-bit scratch.
    arena = _SPARE_ARENA + 1024 * sum(tensor.nbytes // 200 + 2 for tensor in tensors)
    return {
        "content": by.content(model),
        "indices": (graph.main.inputs, graph.main.outputs),
        "samples": [tuple(sample) for sample in samples],
        "inputs": [(tensor.type, tensor.shape) for tensor in graph.inputs],
        "outputs": [bool(tensor.nbytes) for tensor in graph.outputs],
        "layers": (),
        "keep_all": False,
        "resources": len(resources),
        # TFLM's own reset does not run CALL_ONCE again.
        "restart": reset and has_state(graph),
        "arena": min(arena, _LARGEST_ARENA),
        "memory": _MOST_MEMORY,
        "seconds": seconds or _LEAST_SECONDS + per_sample * len(samples),
    }


def _is_var_handle(operator: Operator) -> bool:
    return operator.name == "VAR_HANDLE" and not operator.custom


def _showing_layers(task: _Task, graph: Graph, as_crc: Set[TensorId]) -> list[_Task]:
    """Makes the tasks that return every layer's output.

    The main subgraph's tensors become outputs, of which there can be any number. Those of a called
    subgraph need TFLM's mode that keeps every tensor, which holds at most 1,024.
    """
    # TFLM would follow an offline plan and overwrite them, so hide the plan under another name.
    content = task["content"].replace(OFFLINE_PLAN.encode(), OFFLINE_PLAN.lower().encode())
    layers = [(*key, key in as_crc) for key in writers(graph)]
    main = [layer for layer in layers if layer[0] == 0]
    outputs = [*graph.main.outputs, *(index for _, index, _ in main)]
    tasks = [{**task, "content": _with_outputs(content, outputs), "layers": main}]
    if called := layers[len(main) :]:
        tasks.append({**task, "content": content, "layers": called, "keep_all": True})
    return tasks


def _with_outputs(content: bytes, outputs: Sequence[int]) -> bytes:
    """The same file, with a new list of the main subgraph's outputs at its end."""
    root = Table(content, int.from_bytes(content[:4], "little"))
    main = Table(content, root.Indirect(root.Vector(root.Offset(4 + 2 * MODEL.subgraphs))))
    if not (field := main.Offset(4 + 2 * SUBGRAPH.outputs)):
        return content
    changed = bytearray(content + bytes(-len(content) % 4))
    struct.pack_into("<I", changed, main.Pos + field, len(changed) - main.Pos - field)
    return bytes(changed + struct.pack(f"<I{len(outputs)}i", len(outputs), *outputs))


def _reference(
    model: Model, version: str, tasks: Sequence[_Task], answers: Sequence[_Answer], by: Interpreter
) -> Reference:
    plain, seconds = answers[0], tasks[0]["seconds"]
    reference = Reference(version, arena=_arena(plain["log"]), by=by)
    failure = _failure(plain, seconds, by.title)
    if reason := wrong_answer(model):
        return replace(reference, unavailable=reason, wrong=None if failure else reason)
    if failure:
        return replace(reference, unavailable=failure, bad_input=_failed_inference(plain))
    tensors: list[Layers] = [{} for _ in plain["outputs"]]
    for task, answer in zip(tasks, answers, strict=True):
        keys = [(subgraph, index) for subgraph, index, _ in task["layers"]]
        for layers, found in zip(tensors, answer.get("layers", ()), strict=False):
            layers.update(pair for pair in zip(keys, found, strict=True) if pair[1] is not None)
    return replace(
        reference,
        outputs=tuple(map(tuple, plain["outputs"])),
        tensors=tuple(tensors),
        layers_unavailable=_failure(answers[1], seconds, by.title) if answers[1:] else None,
    )


def _arena(log: str) -> HostArena | None:
    sizes = dict(re.findall(r"Arena allocation (total|head|tail) (\d+) bytes", log))
    return HostArena(*(int(sizes[part]) for part in ("total", "head", "tail"))) if sizes else None


def _failed_inference(answer: _Answer) -> bool:
    """Whether TFLM failed after it accepted the model, which is when it prints the arena."""
    return "error" in answer and _arena(answer["log"]) is not None


def _failure(answer: _Answer, seconds: float, who: str) -> str | None:
    if "outputs" in answer:
        return None
    if answer["status"] and answer["status"] == -signal.SIGPROF:  # Windows has no such signal
        return f"{who} gave no result in {seconds:.0f} s"
    if answer.get("out_of_memory"):
        return f"{who} needs more than {_MOST_MEMORY >> 30} GiB of memory for this model and input"
    lines = (line.strip() for line in answer["log"].splitlines())
    said = [line for line in lines if line and not line.startswith("[RecordingMicroAllocator]")]
    words = "; ".join(said[:_REASON_LINES]) or answer.get("error")
    if _failed_inference(answer):
        return f"{who} fails during the inference: {words}"
    if "error" in answer:
        node = re.search(r"Node (\S+) \(number (\d+)\w*\) failed to prepare", answer["log"])
        where = f", at layer {node[2]} ({node[1]})" if node else ""
        return f"{who} refuses the model{where}: {words}"
    cause = signal.strsignal(-answer["status"]) if answer["status"] < 0 else "an error"
    return f"{who} crashed on the model ({cause})" + (f": {words}" if words else "")
