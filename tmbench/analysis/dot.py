"""An analysis as a Graphviz drawing. Constants are counted in their operators, not drawn."""

from collections.abc import Iterator

from tmbench.analysis.records import Analysis, SubgraphEntry
from tmbench.analysis.text import shape
from tmbench.model.graph import ABSENT
from tmbench.results.words import number, size, visible

_PLAIN, _EDGE, _PEAK, _OBSTACLE = "#e8eef7", "#ffffff", "#ffe9b3", "#ffc9c9"
_NAME_LENGTH = 60


def render(analysis: Analysis) -> str:
    lines = [
        "digraph model {",
        f"  graph [label={_quoted(analysis.model.name or '')}, labelloc=t, fontname=Helvetica];",
        '  node [shape=box, style="rounded,filled", fontname=Helvetica, fontsize=11];',
        "  edge [fontname=Helvetica, fontsize=9];",
    ]
    for subgraph in analysis.subgraphs:
        body = list(_subgraph(analysis, subgraph))
        if len(analysis.subgraphs) > 1:
            title = _quoted(f"subgraph {subgraph.index} {subgraph.name}")
            body = [f"subgraph cluster_{subgraph.index} {{", f"label={title};", *body, "}"]
        lines += (f"  {line}" for line in body)
    return "\n".join([*lines, "}\n"])


def _quoted(*lines: str) -> str:
    """Quotes a label, and escapes what Graphviz would read as a backslash escape or an entity."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    short = (line if len(line) <= _NAME_LENGTH else f"...{line[-_NAME_LENGTH:]}" for line in lines)
    return '"' + "\\n".join(visible(line).translate(escapes) for line in short if line) + '"'


def _subgraph(analysis: Analysis, subgraph: SubgraphEntry) -> Iterator[str]:
    prefix = f"s{subgraph.index}"
    builtin = analysis.builtin
    obstacles = builtin.obstacles if builtin else ()
    stopped = {found.index for found in obstacles if found.subgraph == subgraph.index}
    peak = builtin.peak_layer if builtin and subgraph.index == 0 else None
    sources: dict[int, str] = {}

    def terminal(name: str, index: int) -> str:
        label = _quoted(subgraph.tensors[index].name or f"T{index}", subgraph.tensors[index].type)
        return f'{name} [label={label}, shape=ellipse, fillcolor="{_EDGE}"];'

    def edge(index: int, to: str) -> Iterator[str]:
        if index in sources:
            label = _quoted(f" {shape(subgraph.tensors[index].shape)}")
            yield f"{sources[index]} -> {to} [label={label}];"

    for position, index in enumerate(subgraph.inputs):
        sources[index] = f"{prefix}_in{position}"
        yield terminal(sources[index], index)
    for op in subgraph.operators:
        name = f"{prefix}_op{op.index}"
        remark, colour = ("arena peak", _PEAK) if op.index == peak else ("", _PLAIN)
        if op.index in stopped:
            remark, colour = "obstacle", _OBSTACLE
        label = _quoted(
            f"{op.index}  {op.op}",
            f"{number(op.macs)} MACs" if op.macs else "",
            f"{size(op.weight_bytes)} of constants" if op.weight_bytes else "",
            remark,
        )
        yield f'{name} [label={label}, fillcolor="{colour}"];'
        for index in op.inputs:
            if index != ABSENT:
                yield from edge(index, name)
        sources |= dict.fromkeys(op.outputs, name)
    for position, index in enumerate(subgraph.outputs):
        yield terminal(f"{prefix}_out{position}", index)
        yield from edge(index, f"{prefix}_out{position}")
