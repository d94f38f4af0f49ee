"""What makes the smallest arena smaller or quicker: a dense layer's running sums, rolling buffers
that lie in consumed input, and scratch in the bytes that a plan leaves free."""

from dataclasses import replace
from statistics import geometric_mean
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.against_tflm import baseline
from tests.compiler.networks import Network
from tests.compiler.shadow import Shadow
from tests.compiler.test_rows import CPUS, SMALLEST, as_read, network
from tests.kernels.layers import pick
from tests.support import needs
from tests.support.graphs import graph
from tests.support.rig import SIMD_TARGETS, Case, check
from tmbench.compiler.code import steps
from tmbench.compiler.memory.allocation import allocate
from tmbench.compiler.memory.lifetimes import lifetimes
from tmbench.compiler.memory.planner import Block, plan
from tmbench.compiler.program import compile_graph, program_of, rewritten
from tmbench.compiler.refit import with_spare_scratch
from tmbench.compiler.schedule.search import Schedule, cycles_of
from tmbench.compiler.statements import code_of
from tmbench.model.reader import parse_model

KINDS = ("int8", "int8", "int8", "16x8", "float")


def classifier(seed):
    """A narrow image or signal, a wide convolution, and a dense layer on all of that."""
    rng = np.random.default_rng(seed)
    parts = Network(rng, KINDS[seed % len(KINDS)])
    shape = pick(rng, (int(rng.integers(20, 40)), int(rng.integers(3, 9))), (1, 120), (127, 1))
    wide = parts.convolution(parts.fresh([1, *shape, 1]), pick(rng, 16, 13, 22), taps=(3, 3))
    parts.dense(wide, int(rng.integers(1, 8)))
    return graph(*parts.operators), wide


def smallest(model, cpu):
    *_, (_, ir) = rewritten(as_read(model), cpu, SMALLEST)
    return ir, program_of(ir, SMALLEST)


@pytest.mark.parametrize("seed", range(15))
def test_a_dense_layers_input_never_exists_whole(seed):
    model, wide = classifier(seed)
    ir, program = smallest(model, CPUS[seed % 3])
    assert "take_products" in {
        run.kernel for step in steps(program.statements) for run in step.runs
    }
    assert program.arena_size < wide.nbytes * 0.75
    Shadow(program.chosen.candidate, ir)


@pytest.mark.parametrize(
    "seeds", [range(5), pytest.param(range(5, 40), marks=pytest.mark.full)], ids=str
)
@pytest.mark.parametrize("target", ["x86", *SIMD_TARGETS])
def test_running_sums_compute_what_tflm_does(target, seeds):
    cases = [Case(classifier(n)[0], name=f"seed {n}", settings=SMALLEST) for n in seeds]
    check(cases, target)


def test_late_rolling_buffers_lie_in_the_consumed_input():
    parts = Network(np.random.default_rng(0), "int8")
    source = tensor = parts.fresh([1, 40, 8, 8])
    for _ in range(4):
        tensor = parts.convolution(tensor, 16, taps=(3, 3), dilates=False)
    parts.dense(tensor, 2)
    model = graph(*parts.operators)
    program = compile_graph(as_read(model), CPUS[1], SMALLEST)
    start = program.slots[program.inputs[0].to].offset
    inside = [
        buffer
        for buffer, slot in program.slots.items()
        if buffer.kind == "rows" and start < slot.offset + buffer.size <= start + source.nbytes
    ]
    assert any(buffer.size == 3 * 8 * 16 for buffer in inside)
    check([Case(model, settings=SMALLEST)])


def test_the_planner_stacks_blocks_inside_one_that_they_may_overlap():
    blocks = [Block(1000, 0, 1), Block(200, 1, 1), Block(300, 1, 2)]
    packing = plan(blocks, {(1, 0): 40, (2, 0): -400})
    assert packing.size == 1040
    source, low, high = packing.offsets
    assert low <= source - 40
    assert low + 200 <= high <= source + 400


def test_spare_scratch_makes_a_lean_schedule_faster_in_the_same_arena():
    faster = 0
    for seed in range(0, 40, 2):
        ir, _ = smallest(network(seed), CPUS[1])
        lean = [replace(node, cpu=replace(node.cpu, lean=True)) for node in ir.main.nodes]
        before = planned(ir, Schedule(tuple(lean), sum(map(cycles_of, lean))))
        after = planned(ir, with_spare_scratch(before))
        assert after.schedule.cycles <= before.schedule.cycles
        Shadow(after, ir)
        fits = after.arena_size <= before.arena_size
        faster += fits and after.schedule.cycles < before.schedule.cycles
    assert faster >= 8


def test_the_eight_public_models_take_under_a_third_of_tflms_arena():
    """As benchmarks/against_tflm.py measures it, but for one byte of static data."""
    models = needs.shared("models")
    shares = [
        compile_graph(parse_model((models / name).read_bytes()).graph, CPUS[1], SMALLEST).arena_size
        / theirs["ram"]
        for name, theirs in baseline("cortex-m4").items()
    ]
    assert len(shares) == 8
    assert geometric_mean(shares) <= 0.32


def planned(ir, schedule):
    code = code_of(ir, schedule.groups)
    slots = allocate(lifetimes(code.statements, code.inputs, code.outputs), code.state, 0)
    return SimpleNamespace(
        schedule=schedule, code=code, slots=slots, arena_size=slots.sizes["arena"]
    )
