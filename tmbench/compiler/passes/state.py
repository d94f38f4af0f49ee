"""Keeps a streaming layer's window in its variable, and moves it on in place.

A streaming model reads a variable, joins new frames to it, drops the oldest and assigns the rest.
That makes four copies of the window, and needs room for it in the arena. One move is enough.
"""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from tmbench.compiler.ir import COPY, SHIFT, VIEW, Ir, all_nodes, in_every_body, reading
from tmbench.compiler.lower import lowered
from tmbench.compiler.lowering import Body, Node
from tmbench.compiler.passes.common.folding import MOST_PLACES, places_after
from tmbench.compiler.passes.common.fusing import Links, standing_for, with_nodes
from tmbench.model.graph import Tensor

_SLICES = ("SLICE", "STRIDED_SLICE")


def state(ir: Ir) -> Ir:
    nodes = list(all_nodes(ir.main))
    # An inference that ends early may have joined frames that it never assigns.
    if not ir.state or any(c.waits for n in nodes if not n.bodies for c in lowered(n).calls):
        return ir
    users: dict[Tensor, list[Node]] = defaultdict(list)
    for node in nodes:
        for variable in {t for t in (*node.inputs, *node.outputs) if t and t.is_variable}:
            users[variable].append(node)
    once = {n for call in ir.main.nodes if call.name == "CALL_ONCE" for n in call.bodies[0].nodes}
    main, links = set(ir.main.nodes), Links(ir.main)

    fills, sources = dict(ir.state), dict(ir.sources)
    instead: dict[Node, Node | None] = {}
    windows: dict[Tensor, Tensor] = {}
    for variable, using in users.items():
        starts, steps = using[:-2], using[-2:]
        if not (len(steps) == 2 and main.issuperset(steps) and once.issuperset(starts)):
            continue
        fill, parts = _first_byte(starts, fills[variable]), _stream(variable, *steps, links=links)
        if fill is None or not parts:
            continue
        join = parts[0]
        window = windows[join.output] = replace(join.output, name=variable.name, is_variable=True)
        del fills[variable]
        fills[window] = fill
        if join.output in sources:
            sources[window] = sources[join.output]
        instead |= dict.fromkeys((*starts, *parts))
        instead[join] = replace(
            standing_for(*parts),
            name=SHIFT,
            options={},
            inputs=(join.input(1), window),
            outputs=(window,),
        )
        for view in links.readers[join.output]:
            if _only_flattens(view, links):
                instead[view], windows[view.output] = None, window

    def rewrite(body: Body) -> Body:
        body = with_nodes(body, instead)
        return replace(body, nodes=tuple(reading(node, windows) for node in body.nodes))

    return in_every_body(replace(ir, state=fills, sources=sources), rewrite) if instead else ir


def _first_byte(starts: list[Node], fill: int) -> int | None:
    """Returns the byte that fills a variable once initialised, or None if its bytes differ."""
    if any(node.name != COPY or not node.input(0).data for node in starts):
        return None
    found = set(starts[-1].input(0).values.tobytes()) if starts else {fill}
    return found.pop() if len(found) == 1 else None


def _stream(variable: Tensor, read: Node, assign: Node, *, links: Links) -> list[Node]:
    """Returns the nodes of one streaming step, CONCATENATION first. Returns none if `read` and
    `assign` are not the two ends of such a step."""
    if not (read.name == assign.name == COPY and read.input(0) is assign.output is variable):
        return []
    after = links.private_writer(assign.input(0), *_SLICES)
    window = (after or assign).input(0)
    join = links.writers.get(window)
    if join is None or join.name != "CONCATENATION" or len(join.inputs) != 2:
        return []
    old, new = join.input(0), join.input(1)
    before = links.private_writer(old, *_SLICES)
    slices = [node for node in (before, after) if node]
    sound = (
        links.private_writer((before or join).input(0), COPY) is read
        and all(map(_takes_the_end, slices))
        and math.prod(window.shape[: join.options["axis"]]) == 1
        and new is not old
        and not (new.is_variable or window.is_variable or window in links.outputs)
    )
    return [join, read, *slices, assign] if sound else []


def _takes_the_end(node: Node) -> bool:
    places = np.arange(node.input(0).size)
    taken = places_after(node, places) if len(places) <= MOST_PLACES else None
    return taken is not None and np.array_equal(taken, places[len(places) - len(taken) :])


def _only_flattens(view: Node, links: Links) -> bool:
    """Whether only fully connected layers read the view. They can read the variable itself, which
    saves the copy that a view of a variable needs."""
    if view.name != VIEW or view.output in links.outputs:
        return False
    source, flat = view.input(0), view.output
    return (source.type, source.quantization) == (flat.type, flat.quantization) and all(
        node.name == "FULLY_CONNECTED" and flat not in node.inputs[1:]
        for node in links.readers.get(flat, ())
    )
