"""Runs Arm's compiler Vela in a child process, and reads its estimate for an Ethos-U."""

import csv
import importlib.metadata
import importlib.util
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

from tmbench.base.errors import InputError, ToolError
from tmbench.base.processes import communicate
from tmbench.model.compression import compression_format
from tmbench.model.control_flow import Place, reached_from
from tmbench.model.editing import calls
from tmbench.model.graph import Graph, Model, Operator, Subgraph
from tmbench.model.reader import read_model
from tmbench.model.writer import can_write, write_model

MISSING = (
    "an Ethos-U is estimated by Arm's Vela, which is in the extra tmbench[npu]. Install it with "
    '`pip install ".[npu]"` in the folder of tmbench\'s source.'
)

_SYSTEMS = {
    "u55": "Ethos_U55_High_End_Embedded",
    "u65": "Ethos_U65_Embedded",
    "u85": "Ethos_U85_SYS_Flash_High",
}
_AREAS = {"sram": ["sram"], "flash": ["on_chip_flash", "off_chip_flash"], "dram": ["dram"]}
_MOST_SECONDS = 600
# The child caps its own memory, so that no model can take the machine's.
_CHILD = """
import sys
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
from ethosu.vela.vela import main
sys.exit(main(sys.argv[1:]))
"""
_WARNING = re.compile(r"operator: (\w+), ofm: '([^'\n]*)'\nReason: (.+(?:\n[ \t]+\S.*)*)")
_PLAIN_NAME = re.compile(r" ?\(s\d+t\d+\)")


class _Failed(Exception):
    """Vela cannot take the model."""


@dataclass(frozen=True)
class Setup:
    accelerator: str
    system: str
    memory_mode: str
    config: str | None = None  # a file; Arm's own by default
    strategy: tuple[str, ...] = ()  # further options, which trade time for SRAM


@dataclass(frozen=True)
class Estimate:
    why_not: str | None = None  # if set, nothing else is
    clock_hz: int | None = None
    memory: Mapping[str, int] = field(default_factory=dict)  # the bytes of sram, flash and dram
    cycles: Mapping[Place, int] = field(default_factory=dict)  # of one call of each NPU layer
    reasons: Mapping[Place, str] = field(default_factory=dict)  # of each CPU layer


@dataclass(frozen=True)
class _Output:
    summary: Mapping[str, str]
    cycles: Mapping[int, int]  # by the operator's index. Right only for a lone subgraph
    model: Graph
    printed: str


def is_installed() -> bool:
    return importlib.util.find_spec("ethosu") is not None


def version() -> str:
    if not is_installed():
        raise ToolError(MISSING)
    return importlib.metadata.version("ethos-u-vela")


def setup_for(
    accelerator: str, system: str | None, memory_mode: str | None, config: str | None
) -> Setup:
    system = system or _SYSTEMS[accelerator.split("-")[1]]
    return Setup(accelerator, system, memory_mode or "Shared_Sram", config)


def estimate_within(model: Model, setup: Setup, room: int | None) -> Estimate:
    """Returns the fastest estimate within `room` bytes of SRAM, or else the smallest."""
    found = estimate(model, setup)
    for strategy in (f"--arena-cache-size={room}", "--optimise=Size")[0 if room else 1 :]:
        if room is None or found.memory.get("sram", 0) <= room:
            break
        found = estimate(model, replace(setup, strategy=(strategy,)))
    return found


def estimate(model: Model, setup: Setup) -> Estimate:
    """Runs Vela on the model. If Vela cannot take it, the estimate says why.

    A wrong setup raises InputError.
    """
    try:
        graph = _with_plain_names(model)
        whole = _compile(graph, setup)
        cycles: dict[Place, int] = {}
        reasons: dict[Place, str] = {}
        for number in reached_from(graph, [0]):
            # Vela's tables hold only the last of several subgraphs, so each is compiled alone.
            subgraph, output = graph.subgraphs[number], whole
            if len(graph.subgraphs) > 1:
                output = _compile(Graph((_without_calls(subgraph),)), setup)
            if sum(output.cycles.values()) != _number(output, "cycles_total"):
                raise _Failed("its layers' cycles do not add up to its total")
            on_cpu = _cpu_reasons(subgraph, output)
            reasons |= {(number, index): reason for index, reason in on_cpu.items()}
            on_npu = set(range(len(subgraph.operators))) - on_cpu.keys()
            cycles |= {(number, index): output.cycles.get(index, 0) for index in on_npu}
    except _Failed as failure:
        with_arms = setup_for(setup.accelerator, None, None, None)
        if setup.config and not estimate(model, with_arms).why_not:
            raise InputError(
                f"Vela takes the model with Arm's settings, but not with {setup.config}: {failure}"
            ) from None
        return Estimate(f"Vela gives no estimate: {failure}")
    memory = {
        kind: sum(_number(whole, f"{area}_memory_used", 1024) for area in areas)
        for kind, areas in _AREAS.items()
    }
    return Estimate(None, _number(whole, "core_clock"), memory, cycles, reasons)


def _number(output: _Output, column: str, factor: int = 1) -> int:
    return round(float(output.summary[column]) * factor)


def _with_plain_names(model: Model) -> Graph:
    """Renames the tensors, because Vela names each layer by its tensor and does not quote that."""
    graph = model.graph
    if compression_format(model):
        raise _Failed("the weights are compressed, and an NPU needs the model from before that")
    for operator in (o for subgraph in graph.subgraphs for o in subgraph.operators):
        if not can_write(operator):
            raise _Failed(f"tmbench cannot pass on the options of {operator.name}")
    return Graph(
        tuple(
            replace(
                subgraph,
                name=f"s{number}",
                tensors=tuple(
                    replace(t, name=f"s{number}t{i}") for i, t in enumerate(subgraph.tensors)
                ),
            )
            for number, subgraph in enumerate(graph.subgraphs)
        )
    )


def _without_calls(subgraph: Subgraph) -> Subgraph:
    """Replaces each call of a subgraph by a custom operator, which also stays on the CPU."""
    return replace(
        subgraph,
        operators=tuple(
            Operator(o.name, o.inputs, o.outputs, custom=True) if calls(o.options) else o
            for o in subgraph.operators
        ),
    )


def _compile(graph: Graph, setup: Setup) -> _Output:
    with tempfile.TemporaryDirectory(prefix="tmbench-") as name:
        folder = Path(name)
        (folder / "m.tflite").write_bytes(write_model(graph))
        config = "Arm/vela.ini"
        if setup.config:  # Vela reads a relative path as one of its own, and wants this ending
            config = str(folder / "own.ini")
            Path(config).write_text(Path(setup.config).read_text("utf-8-sig", "replace"))
        options = {
            "accelerator-config": setup.accelerator,
            "config": config,
            "system-config": setup.system,
            "memory-mode": setup.memory_mode,
            "output-dir": ".",
        }
        command = [sys.executable, "-P", "-c", _CHILD, "m.tflite", "--enable-debug-db"]
        command += [f"--{option}={value}" for option, value in options.items()]
        command += setup.strategy
        done = communicate(command, folder=folder, timeout=_MOST_SECONDS)
        printed, errors = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
        summaries = list(folder.glob("m_summary_*.csv"))
        if done.returncode or not summaries:
            raise _refusal(printed + errors, setup)
        (summary,) = csv.DictReader(summaries[0].read_text().splitlines())
        try:
            model = read_model(str(folder / "m_vela.tflite")).graph
        except InputError:
            raise _Failed("the model that it wrote is damaged") from None
        return _Output(summary, _cycles_by_operator(folder / "m_debug.xml"), model, printed)


def _refusal(said: str, setup: Setup) -> Exception:
    lines = [line.strip() for line in said.splitlines() if line.strip()] or ["it crashed"]
    last = re.sub(r"^[\w.]+Error: ['\"]?(Error: )?", "", lines[-1]).strip("'\"")
    if re.search(r"CliOptionError|ConfigOptionError|configparser\.|CLI option|config file", said):
        return InputError(
            f"Vela refuses the system {setup.system} with the memory mode {setup.memory_mode} "
            f"for {setup.accelerator}: {last}. `vela --list-configs Arm/vela.ini` lists Arm's."
        )
    return _Failed(last)


def _cycles_by_operator(debug: Path) -> Counter[int]:
    tables = {
        table.get("name"): list(csv.DictReader((table.text or "").strip().splitlines()))
        for table in ElementTree.parse(debug).getroot()
    }
    indices = {row["id"]: row["ext_key"] for row in tables.get("source", ())}
    cycles: Counter[int] = Counter()
    for row in tables.get("perf", ()):
        if (index := indices.get(row["source_id"], "")).isdecimal():
            cycles[int(index)] += int(row["op_cycles"])
    return cycles


def _cpu_reasons(subgraph: Subgraph, output: _Output) -> dict[int, str]:
    """Finds the operators that stay on the CPU, with Vela's reasons.

    Those are the ones that the model which Vela wrote still has.
    """
    written = output.model.main
    kept = {
        (operator.name, written.tensors[index].name)
        for operator in written.operators
        for index in operator.outputs
    }
    said = {}
    for operator_name, tensor_name, reason in _WARNING.findall(output.printed):
        said[tensor_name] = said[operator_name] = " ".join(_PLAIN_NAME.sub("", reason).split())
    reasons = {}
    for index, operator in enumerate(subgraph.operators):
        names = [subgraph.tensors[i].name for i in operator.outputs]
        if not names or any((operator.name, name) in kept for name in names):
            found = next(filter(None, map(said.get, names or [operator.name])), None)
            reasons[index] = found or "Vela leaves it on the CPU, and gives no reason"
    return reasons
