"""An analysis in words and tables."""

from collections import defaultdict
from collections.abc import Sequence

from tmbench.analysis.records import (
    Analysis,
    Builtin,
    Compiled,
    ObstacleEntry,
    OperatorEntry,
    SubgraphEntry,
    TensorEntry,
    Tflm,
)
from tmbench.compiler.refusal import Located, describe, mended_by
from tmbench.model.graph import ABSENT
from tmbench.report import schedules
from tmbench.report.plain_text import fact, paragraphs, prose, table
from tmbench.results import ArenaChoice
from tmbench.results.words import number, plural, share, size, streaming, visible

_EDGES_SHOWN = 6
_LAYERS_SHOWN = 40
_FORMATS = {"decode": "DECODE operators", "metadata": "look-up tables, in the metadata format"}


def render(analysis: Analysis, *, verbose: bool = False) -> str:
    blocks = [_file(analysis, verbose), _edges(analysis.subgraphs[0], verbose)]
    operators = [op for subgraph in analysis.subgraphs for op in subgraph.operators]
    if verbose:
        for subgraph in analysis.subgraphs:
            blocks += [_heading(subgraph), _layers(subgraph, verbose), _tensors(subgraph)]
        blocks.append(_by_operator(operators))
    elif len(analysis.subgraphs) == 1 and len(operators) <= _LAYERS_SHOWN:
        blocks.append(_layers(analysis.subgraphs[0], verbose))
    else:
        blocks.append([*_by_operator(operators), "--verbose lists every operator in order."])
    outlook = fact("MACs", number(analysis.macs) + _counted_once(analysis))
    if analysis.npu:  # the NPU's commands do not tell their MACs
        outlook = _compiled(analysis.npu)
    if analysis.builtin:
        outlook += _builtin(analysis.builtin, analysis.subgraphs[0])
    if analysis.tflm:
        outlook += _tflm(analysis.tflm) + _needs(analysis.tflm)
    if analysis.streaming:
        gain = "If the input is a window that slides, `tmbench convert --stream` saves work."
        outlook += fact("Streaming", f"{gain} {streaming(analysis.streaming)}")
    obstacles = analysis.builtin.obstacles if analysis.builtin else ()
    mending = [visible(mended_by(analysis.mended_by))] if analysis.mended_by else []
    choices = _choices(analysis.builtin.choices) if analysis.builtin else []
    return paragraphs(*blocks, choices, outlook, _obstacles(obstacles, verbose), mending)


def shape(lengths: Sequence[int]) -> str:
    return "x".join(map(str, lengths)) or "scalar"


def _file(analysis: Analysis, verbose: bool) -> list[str]:
    split, subgraphs = analysis.size, analysis.subgraphs
    counts = (
        plural(len(subgraphs), "subgraph"),
        plural(sum(len(subgraph.operators) for subgraph in subgraphs), "operator"),
        plural(sum(len(subgraph.tensors) for subgraph in subgraphs), "tensor"),
    )
    lines = fact("Model", analysis.model.name or "unnamed")
    lines += fact("Contents", ", ".join(counts))
    lines += fact(
        "Size",
        f"{size(split.total)}: {number(split.data)} of data ({share(split.data, split.total)}), "
        f"and {number(split.non_data)} that describe the model. "
        f"{number(split.zero_buffers)} bytes are in buffers that hold only zeros.",
    )
    lines += fact("SHA-1", analysis.model.sha1 or "") + fact("SHA-256", analysis.model.sha256 or "")
    if analysis.compression:
        lines += fact("Compression", _FORMATS[analysis.compression])
    if verbose:
        lines += fact("Description", analysis.description)
        for name, length in analysis.metadata.items():
            lines += fact("Metadata", f"{name} ({size(length)})")
        for s in analysis.signatures:
            sides = f"{', '.join(s.inputs)} -> {', '.join(s.outputs)}"
            lines += fact("Signature", f"{s.key}, subgraph {s.subgraph}: {sides}")
    return lines


def _edges(main: SubgraphEntry, verbose: bool) -> list[str]:
    lines = []
    for side, indices in (("Input", main.inputs), ("Output", main.outputs)):
        shown = indices if verbose else indices[:_EDGES_SHOWN]
        for position, index in enumerate(shown):
            tensor = main.tensors[index]
            parts = (f"{tensor.type} {shape(tensor.shape)}", _quantization(tensor), tensor.name)
            lines += fact(f"{side} {position}", ", ".join(filter(None, parts)))
        if len(shown) < len(indices):
            lines += fact("", f"and {len(indices) - len(shown):,} more")
    return lines


def _quantization(tensor: TensorEntry) -> str:
    if (found := tensor.quantization) is None:
        return ""
    if len(found.scales) == 1:
        return f"scale {found.scales[0]:.6g}, zero point {found.zero_points[0]}"
    return (
        f"{len(found.scales)} scales on axis {found.axis}, "
        f"{min(found.scales):.3g} to {max(found.scales):.3g}"
    )


def _heading(subgraph: SubgraphEntry) -> list[str]:
    name = f" ({subgraph.name})" if subgraph.name else ""
    sides = f"{_indices(subgraph.inputs)} -> {_indices(subgraph.outputs)}"
    return prose(f"Subgraph {subgraph.index}{name}: {sides}")


def _indices(indices: Sequence[int]) -> str:
    return " ".join("-" if index == ABSENT else f"T{index}" for index in indices) or "none"


def _layers(subgraph: SubgraphEntry, verbose: bool) -> list[str]:
    def row(op: OperatorEntry) -> list[str]:
        tensors = (subgraph.tensors[index] for index in op.inputs if index != ABSENT)
        inputs = [tensor.shape for tensor in tensors if tensor.kind == "activation"]
        cells = [str(op.index), op.op, _shapes(inputs), _shapes(op.output_shapes)]
        cells += [number(op.macs), number(op.weight_bytes)]
        options = "".join(f" {key}={value}" for key, value in op.options.items())
        wiring = f"{_indices(op.inputs)} -> {_indices(op.outputs)} {options}"
        return [*cells, wiring] if verbose else cells

    header = [">#", "Operator", "Input", "Output", ">MACs", ">Weights"]
    return table(header + ["Tensors and options"] * verbose, map(row, subgraph.operators))


def _shapes(shapes: Sequence[Sequence[int]]) -> str:
    """Shows only the first shape and a count, since a PACK's whole list would widen every row."""
    more = f" (+{len(shapes) - 1})" if len(shapes) > 1 else ""
    return shape(shapes[0]) + more if shapes else "-"


def _tensors(subgraph: SubgraphEntry) -> list[str]:
    return table(
        (">Tensor", "Type", "Shape", "Kind", ">Bytes", "Quantisation", "Name"),
        (
            (
                f"T{t.index}",
                t.type,
                shape(t.shape),
                t.kind,
                number(t.bytes),
                _quantization(t),
                t.name,
            )
            for t in subgraph.tensors
        ),
    )


def _by_operator(operators: Sequence[OperatorEntry]) -> list[str]:
    groups = defaultdict(list)
    for operator in operators:
        groups[operator.op].append(operator)
    rows = [
        (name, len(group), sum(op.macs for op in group), sum(op.weight_bytes for op in group))
        for name, group in groups.items()
    ]
    rows.sort(key=lambda row: -row[2])
    return table(
        ("Operator", ">Count", ">MACs", ">Weights"),
        ((name, *map(number, figures)) for name, *figures in rows),
    )


def _compiled(npu: Compiled) -> list[str]:
    by = f"compiled by Vela{f' {npu.vela}' if npu.vela else ''}, in {plural(npu.pieces, 'piece')}"
    flash = f"{size(npu.constants)} of constants and {number(npu.commands)} of commands"
    fast = f", {number(npu.fast_scratch)} of fast scratch" * (npu.fast_scratch != npu.scratch)
    on_cpu = ", ".join(f"{count} {name}" for name, count in npu.cpu_operators.items())
    return [
        *fact("NPU", f"{npu.accelerator or 'an Ethos-U of unknown size'}, {by}"),
        *fact("  flash", flash),
        *fact("  RAM", f"{size(npu.scratch)} of scratch{fast}"),
        *fact("  on the CPU", on_cpu or "no operator"),
        *fact("", "For its cycles, give `tmbench run --npu` the model from before Vela."),
    ]


def _counted_once(analysis: Analysis) -> str:
    others = any(subgraph.macs for subgraph in analysis.subgraphs[1:])
    return ", counting every subgraph once" if others else ""


def _builtin(builtin: Builtin, main: SubgraphEntry) -> list[str]:
    if builtin.arena is None:
        return fact("Arena", f"not planned: {plural(len(builtin.obstacles), 'obstacle')}, below")
    text = f"{size(builtin.arena.total)} on {builtin.target}"
    if builtin.arena.persistent:
        text += f" ({number(builtin.arena.persistent)} persistent)"
    if builtin.peak_layer is not None:
        text += (
            f"; its peak is at layer {builtin.peak_layer} ({main.operators[builtin.peak_layer].op})"
        )
    return [
        *fact("Arena", text),
        *fact("", "That is for the code from `tmbench export`. TFLM usually needs"),
        *fact("", "more, and `tmbench run --runtime tflm` measures it."),
    ]


def _choices(choices: Sequence[ArenaChoice]) -> list[str]:
    lines = []
    if len(choices) > 1:
        found = schedules.choices(choices)
        header = [">" * (i in found.numeric) + title for i, title in enumerate(found.header)]
        lines = [schedules.TITLE, *table(header, found.rows)]
    for choice in choices:
        if choice.at_peak and (choice.chosen or choice is choices[-1]):
            lines += fact(
                "Peak",
                f"With an arena of {size(choice.arena)}, the largest buffers at the peak are: "
                f"{schedules.holdings(choice)}",
            )
    for advice in dict.fromkeys(choice.advice for choice in choices if choice.advice):
        lines += fact("Advice", advice)
    return lines


def _tflm(tflm: Tflm) -> list[str]:
    if tflm.runs is None:
        return fact("TFLM", f"was not tried: {tflm.reason}")
    verdict = f"runs it {tflm.reason or ''}" if tflm.runs else f"does not run it: {tflm.reason}"
    if tflm.answers_wrongly:
        verdict = f"runs it and answers wrongly: {tflm.answers_wrongly}"
    lines = fact("TFLM", verdict) + fact("", f"(tflite-micro {tflm.version})")
    if arena := tflm.host_arena:
        lines += fact(
            "TFLM's arena",
            f"{size(arena.total)} ({number(arena.non_persistent)} non-persistent). "
            "That is on this 64-bit computer, so do not choose a chip by it.",
        )
    return lines


def _needs(tflm: Tflm) -> list[str]:
    if not tflm.needs:
        return []
    features = "; ".join(f"{feature.what} (since {feature.since})" for feature in tflm.needs)
    return fact(
        "TFLM version",
        f"The model needs a TFLM of {tflm.needs[0].since} or later, for {features}. An older "
        "TFLM, as in some SDKs, refuses the model or gives a wrong answer.",
    )


def _obstacles(obstacles: Sequence[ObstacleEntry], verbose: bool) -> list[str]:
    if not obstacles:
        return []
    located = [
        Located(o.subgraph or 0, o.index, o.op or "weights", o.reason, o.remedy) for o in obstacles
    ]
    described = [describe([one]) for one in located] if verbose else [describe(located)]
    lines = (line for text in described for line in text.splitlines())
    return ["Obstacles to the built-in runtime:", *map(visible, lines)]
