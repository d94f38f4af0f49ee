"""Joining an audio front end and the network that it feeds into one ordinary model.

The joined model takes a whole clip. A WHILE runs the front end on each window and gathers the
features, and the network's own operators follow. So a pair is run, checked and exported as any
other model is, and the front end keeps its state from window to window.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np

from tmbench.base.errors import InputError
from tmbench.model.editing import SubgraphBuilder, constant, renumber_calls
from tmbench.model.graph import DTYPES, Graph, Model, Quantization, Subgraph, Tensor
from tmbench.model.notes import stored_notes, with_notes
from tmbench.model.reader import COMPRESSION_METADATA, parse_model
from tmbench.model.samples.outputs import is_quantized
from tmbench.model.writer import can_write, write_model
from tmbench.options.inputs import AudioOptions

_DEFAULT_HOP = timedelta(milliseconds=20)
_HOP = "tmbench_front_end_hop"  # metadata: the frames from one window to the next, as text


def hop_of(options: AudioOptions) -> int:
    """Returns the hop in audio frames, or 0 if there is no front end."""
    if options.front_end is None:
        if options.hop is not None:
            raise InputError("--hop needs --front-end.")
        return 0
    hop = (options.hop or _DEFAULT_HOP).total_seconds() * options.sample_rate
    if hop < 1 or abs(hop - round(hop)) > 1e-6 * hop:
        raise InputError(
            f"--hop is {hop:g} frames at {options.sample_rate:,} Hz, and must be a whole number."
        )
    return round(hop)


def spare_frames(graph: Graph) -> int:
    """Counts the frames by which a clip may exceed the input without holding one more window."""
    hop = graph.metadata.get(_HOP, b"")
    return max(int(hop) - 1, 0) if hop.isdigit() and len(hop) < 10 else 0


def notes(graph: Graph) -> list[str]:
    if not (spare := spare_frames(graph)) or not graph.inputs:
        return []
    return [
        f"The figures are for a whole clip of {graph.inputs[0].size:,} frames: layer 0 runs the "
        f"front end on a window every {spare + 1:,} frames, and the network follows once."
    ]


def join(front_end: Model, network: Model, hop: int) -> Model:
    windows = _count_windows(front_end, network)
    window, features = front_end.graph.inputs[0], front_end.graph.outputs[0]
    if windows > 1 and hop > window.size:
        raise InputError(
            f"--hop is {hop:,} frames, but the windows of {front_end.path} have only "
            f"{window.size:,}, so audio would be skipped. Is it the front end?"
        )
    clip = _like(window, "audio", (1, window.size + (windows - 1) * hop))
    gathered = _like(features, "features", (windows, features.size))
    # The network's subgraphs keep their numbers. The loop's body takes the place of the front
    # end's first, and the condition comes last.
    body_index = len(network.graph.subgraphs)
    body, *called = (renumber_calls(s, lambda n: n + body_index) for s in front_end.graph.subgraphs)
    subgraphs = (
        _main(network.graph.main, clip, gathered, body_index, body_index + len(called) + 1),
        *network.graph.subgraphs[1:],
        _body(body, clip, gathered, hop),
        *called,
        _condition(clip, gathered),
    )
    metadata = with_notes(stored_notes(network.graph))
    graph = Graph(subgraphs, metadata | ({_HOP: b"%d" % hop} if windows > 1 else {}))
    return parse_model(write_model(graph), network.path)


def _count_windows(front_end: Model, network: Model) -> int:
    for model in front_end, network:
        _require_plain(model)
    first, second = front_end.graph, network.graph
    if (len(first.inputs), len(first.outputs), len(second.inputs)) != (1, 1, 1):
        raise InputError(
            "--front-end needs a front end with one input and one output, and a model with one "
            f"input. They have {len(first.inputs)}, {len(first.outputs)} and {len(second.inputs)}."
        )
    window, made, taken = first.inputs[0], first.outputs[0], second.inputs[0]
    both = (
        f"{front_end.path} makes {made.type} {list(made.shape)}, and {network.path} takes "
        f"{taken.type} {list(taken.shape)}"
    )
    if window.type not in DTYPES or window.size not in window.shape:
        raise InputError(
            f"{front_end.path} takes {window.type} {list(window.shape)}, which is no window of "
            "audio. Give the front end to --front-end, and the network as the model."
        )
    rows = {int(np.prod(taken.shape[axis:])) for axis in range(len(taken.shape))}
    is_flat = taken.size in taken.shape
    if not made.size or taken.size % made.size or not (is_flat or made.size in rows):
        raise InputError(f"{both}, which is not a row of those features for each window.")
    if _bridge(made, taken) is None:
        raise InputError(f"{both}, and no scale tells how to get from one to the other.")
    if _variables(first) & _variables(second):
        raise InputError(f"{front_end.path} and {network.path} have variables of the same name.")
    return taken.size // made.size


def _require_plain(model: Model) -> None:
    subgraphs = model.graph.subgraphs
    reasons = [f"{t.name!r} {t.unsupported}" for s in subgraphs for t in s.tensors if t.unsupported]
    reasons += [f"it has {o.name}" for s in subgraphs for o in s.operators if not can_write(o)]
    if COMPRESSION_METADATA in model.graph.metadata:
        reasons.append("it is compressed in the older format, with metadata")
    if reasons:
        raise InputError(f"{model.path} cannot be joined to another model: {reasons[0]}.")


def _variables(graph: Graph) -> set[tuple[str, str]]:
    handles = (o for s in graph.subgraphs for o in s.operators if o.name == "VAR_HANDLE")
    return {(o.options["container"], o.options["shared_name"]) for o in handles}


def _bridge(made: Tensor, taken: Tensor) -> str | None:
    """The operator from the front end's values to the network's; RESHAPE if they are the same."""
    scaled = is_quantized(made), is_quantized(taken)
    if made.type == taken.type and (not all(scaled) or made.quantization == taken.quantization):
        return "RESHAPE" if made.type in DTYPES else None
    if scaled[1] and (scaled[0] or made.type == "float32"):
        return "QUANTIZE"
    return "DEQUANTIZE" if scaled[0] and taken.type == "float32" else None


def _like(tensor: Tensor, name: str, shape: Sequence[int]) -> Tensor:
    scaled: Quantization | None = tensor.quantization if is_quantized(tensor) else None
    return Tensor(name, tensor.type, tuple(shape), scaled)


def _carried(clip: Tensor, gathered: Tensor) -> list[Tensor]:
    """Makes the tensors that the loop carries from round to round."""
    return [
        Tensor("window start", "int32", (2,)),
        Tensor("feature row", "int32", (2,)),
        replace(clip),
        replace(gathered),
    ]


def _main(network: Subgraph, clip: Tensor, gathered: Tensor, body: int, condition: int) -> Subgraph:
    taken = network.tensors[network.inputs[0]]
    builder = SubgraphBuilder()
    origin = constant(np.zeros(2, np.int32))
    empty = replace(gathered, name="no features", data=bytes(gathered.nbytes))
    results = _carried(clip, gathered)
    builder.add(
        "WHILE",
        [origin, replace(origin), clip, empty],
        results,
        cond_subgraph_index=condition,
        body_subgraph_index=body,
    )
    features, bridge = results[-1], _bridge(gathered, taken)
    if bridge and bridge != "RESHAPE":
        features = builder.add(bridge, [features], [_like(taken, "scaled", gathered.shape)])
    builder.reshape(features, taken)
    builder.extend(network)
    return builder.subgraph([clip], [network.tensors[i] for i in network.outputs], network.name)


def _body(front_end: Subgraph, clip: Tensor, gathered: Tensor, hop: int) -> Subgraph:
    window, features = (front_end.tensors[i] for i in (*front_end.inputs, *front_end.outputs))
    start, row, clip, gathered = carried = _carried(clip, gathered)
    builder = SubgraphBuilder()
    size = constant(np.array([1, window.size], np.int32))
    piece = builder.add("SLICE", [clip, start, size], [_like(clip, "window", (1, window.size))])
    builder.reshape(piece, window)
    builder.extend(front_end)
    update = builder.reshape(features, _like(gathered, "row", (1, features.size)))
    results = [
        builder.add("ADD", [start, constant(np.array([0, hop], np.int32))], [replace(start)]),
        builder.add("ADD", [row, constant(np.array([1, 0], np.int32))], [replace(row)]),
        clip,
        builder.add("DYNAMIC_UPDATE_SLICE", [gathered, update, row], [replace(gathered)]),
    ]
    return builder.subgraph(carried, results, "front end")


def _condition(clip: Tensor, gathered: Tensor) -> Subgraph:
    carried = _carried(clip, gathered)
    builder = SubgraphBuilder()
    first = [constant(np.array([number], np.int32)) for number in (0, 1)]
    done = builder.add("SLICE", [carried[1], *first], [Tensor("windows done", "int32", (1,))])
    count = constant(np.array(gathered.shape[:1], np.int32))
    more = builder.add("LESS", [done, count], [Tensor("more windows", "bool", (1,))])
    return builder.subgraph(carried, [more], "more windows")
