"""Streaming windows that move on in place."""

import numpy as np
import pytest

import tmbench
from tests.compiler.networks import Network
from tests.compiler.test_control import handle
from tests.kernels import layers
from tests.kernels.layers import pick
from tests.passes.support import before_and_after, cases, names, on_every_core
from tests.support import needs
from tests.support.graphs import constant, graph, op, subgraph
from tests.support.models import parsed, save
from tests.support.rig import check
from tmbench.compiler.program import compile_graph
from tmbench.compiler.settings import Settings

# Ways to differ from a stream, each of which must keep the pass away.
FLAWS = ("varied start", "keeps the oldest", "new first", "old read twice", "across")


class Streams(Network):
    def __init__(self, rng, kind):
        super().__init__(rng, kind)
        self.starts, self.count, self.outputs = [], 0, []

    def frames(self, source, count, axis):
        shape = list(source.shape)
        shape[axis] = count
        return self.like(source, shape)

    def sliced(self, source, count, axis, oldest=False):
        output = self.frames(source, count, axis)
        begin = np.zeros(4, int)
        begin[axis] = 0 if oldest else source.shape[axis] - count
        if self.rng.random() < 0.5:
            return self.add(
                "SLICE", [source, *(constant(v, "int32") for v in (begin, output.shape))], output
            )
        bounds = (constant(v, "int32") for v in (begin, begin + output.shape, [1] * 4))
        return self.add("STRIDED_SLICE", [source, *bounds], output)

    def start(self, name, like, how):
        variable, declare = handle(name)
        values = {"varied start": np.arange(like.size), "zeros": 0, "level": -1}[how]
        steps = like.quantization
        form = (steps.scales, steps.zero_points[0]) if steps else ()
        first = constant((np.zeros(like.size) + values).reshape(like.shape), like.type, *form)
        self.starts += [declare, op("ASSIGN_VARIABLE", [variable, first], [])]

    def stream(self, new, flaw=None):
        """The variable holds either the frames that the next window needs, or this whole one."""
        rng, axis, name = self.rng, 3 if flaw == "across" else 1, f"state{self.count}"
        self.count += 1
        past = int(rng.integers(2, 9))
        window = self.frames(new, past + new.shape[axis], axis)
        stored = pick(rng, past, window.shape[axis], window.shape[axis] - 1)
        variable, declare = handle(name)
        self.operators.append(declare)
        old = self.add("READ_VARIABLE", [variable], self.frames(new, stored, axis))
        if how := flaw if flaw == "varied start" else pick(rng, None, "zeros", "zeros"):
            self.start(name, old, "level" if how == "zeros" and self.type == "int8" else how)
        self.outputs += [old] * (flaw == "old read twice")
        part = old if stored == past else self.sliced(old, past, axis)
        self.add(
            "CONCATENATION", [part, new][:: -1 if flaw == "new first" else 1], window, axis=axis
        )
        oldest = flaw == "keeps the oldest"
        if oldest and stored == window.shape[axis]:
            self.outputs.append(old)
        kept = window if stored == window.shape[axis] else self.sliced(window, stored, axis, oldest)
        self.operators.append(op("ASSIGN_VARIABLE", [variable, kept], []))
        return window

    def reader(self, window):
        rng, how = self.rng, self.rng.integers(4)
        if how == 0:
            return self.activation(window)
        if how > 1:
            channels, taps = pick(rng, None, self.width()), (max(window.shape[1] - how + 2, 1), 1)
            return self.convolution(window, channels, padding="VALID", taps=taps)
        shape = [1, window.size]
        flat = self.add("RESHAPE", [window, constant(shape, "int32")], self.like(window, shape))
        _, (_, weights, _), *_ = layers.fully_connected(rng, self.kind, 1, window.size, 5)
        output = self.fresh([1, 1, 1, 5])
        return self.add("FULLY_CONNECTED", [flat, weights, None], output)

    def model(self, last):
        once = [op("CALL_ONCE", [], [], init_subgraph_index=1)] * bool(self.starts)
        subgraphs = [subgraph(*self.starts, outputs=[])] * bool(self.starts)
        return graph(*once, *self.operators, outputs=[last, *self.outputs], subgraphs=subgraphs)


def network(seed, flaws=None):
    rng = np.random.default_rng(seed)
    parts = Streams(rng, pick(rng, "int8", "int8", "int8", "16x8", "float"))
    source = parts.fresh([1, pick(rng, 2, 3), 1, pick(rng, 3, 8, 21)])
    for flaw in flaws or [pick(rng, *[None] * 10, *FLAWS) for _ in range(3)]:
        source = parts.reader(parts.stream(source, flaw))
    return parts.model(source)


@on_every_core(8, 60)
def test_the_outputs_are_tflms(target, seeds):
    every = cases(network, seeds)
    for case in every:
        case.samples *= 3  # until every window has turned over
    check(every, target)


@pytest.mark.parametrize("flaw", [None, *FLAWS])
def test_only_a_stream_is_shifted(flaw):
    for seed in range(6):
        _, ir = before_and_after(network(seed, [flaw]), "state")
        assert ("shift" in names(ir), "CONCATENATION" in names(ir)) == (not flaw, bool(flaw))


def test_it_saves_ram():
    model = parsed(network(0, [None] * 3)).graph
    sizes = [compile_graph(model, settings=Settings(off)).arena_size for off in ((), ["state"])]
    assert sizes[0] < sizes[1]


def test_the_window_is_still_checked():
    needs.wheel()
    result = tmbench.run(save(network(0, [None])), target="x86")
    (join,) = (row for row in result.layers if row.op == "CONCATENATION")
    fused = {row.op for row in result.layers if row.fused_into == join.index}
    assert fused >= {"READ_VARIABLE", "ASSIGN_VARIABLE"}
    assert (result.verified, result.check.tensors_whole) == ("exact", 2)
