"""Every engine of the table, on random layers of each kind that it accepts, against the wheel."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from tests.kernels import layers
from tests.support.graphs import graph
from tests.support.rig import Case, check
from tmbench.base.paths import TEMPLATES
from tmbench.compiler import ops
from tmbench.compiler.engines import table
from tmbench.compiler.engines.common.engine import header
from tmbench.compiler.lowering import Cpu, Node
from tmbench.hardware.target import load_target

ENGINES = table.table()
BY_NAME = {engine.name: engine for engine in ENGINES}
# By what an engine needs. It is tested on the first of these where it accepts anything, and on
# the others in the full run.
TARGETS = {
    "portable": ["cortex_m_qemu:cortex-m0plus", "x86", "riscv32_generic", "xtensa", "xtensa:lx6"],
    "dsp": ["cortex_m_qemu:cortex-m4", "cortex_m_qemu:cortex-m7", "cortex_m_qemu:cortex-m33"],
    "helium": ["cortex_m_corstone_300"],
    "pie": ["xtensa:lx7"],
}
LAYERS = 16
_COMMON = (layers.any_conv, layers.any_depthwise, layers.any_fully_connected)
_RARER = (layers.any_transpose_conv, layers.any_batch_matmul)
_KINDS = [
    *((make, kind, True) for make in _COMMON for kind in ("int8", "16x8", "float", "int4")),
    *((make, "int8", True) for make in (*_COMMON, *_RARER)),
    *((make, kind, False) for make in (*_COMMON, *_RARER) for kind in ("int8", "float")),
    *((layers.any_batch_matmul, "16x8", known) for known in (True, False)),
    (layers.any_conv, "16x8-bias32", True),
    (layers.any_transpose_conv, "16x8", True),
    (layers.any_3x3, "int8", True),
    (layers.any_deep_conv, "int8", True),
    (layers.any_extreme, "int8", True),
]


def watch(engine, given):
    """Returns a copy of the engine that adds each work that it plans to `given`.

    A layer whose input has a zero point of 0 is planned as it would be to save RAM.
    """

    def plan(work):
        given.append(work)
        cpu = replace(work.node.cpu, lean=work.layer.input_zero == 0)
        lean = replace(work, node=replace(work.node, cpu=cpu))
        return engine.plan(lean if engine.accepts(lean) else work)

    return replace(engine, plan=plan)


def prefer(engine, monkeypatch):
    """Makes the engine the cheapest. Returns the list of the work that it is then given."""
    given = []
    preferred = replace(watch(engine, given), cost=lambda _: -1)
    others = (other for other in ENGINES if other is not engine)
    monkeypatch.setattr(table, "table", lambda found=(preferred, *others): found)
    return given


def accepted_layers(given, target, rng, count=LAYERS, tries=3000):
    core = load_target(target).core
    found = []
    for index in itertools.islice(itertools.cycle(rng.permutation(len(_KINDS))), tries):
        make, kind, known = _KINDS[index]
        layer = name, inputs, outputs, _, options = make(rng, kind, known)
        given.clear()
        cpu = Cpu(core.simd, core.isa, core.family)
        ops.table()[name].lower(Node(name, options, tuple(inputs), tuple(outputs), cpu=cpu))
        found += [layer] * bool(given)
        if len(found) == count:
            break
    given.clear()
    return found


def _check_on(targets, engine, round, monkeypatch):
    """Returns whether the engine accepted anything on one of them."""
    given = prefer(engine, monkeypatch)
    for target in targets:
        rng = np.random.default_rng([round, *engine.name.encode(), len(target)])
        if found := accepted_layers(given, target, rng):
            assert len(found) == LAYERS, "tests/kernels/layers.py makes too few that it accepts"
            check([Case(graph(layer)) for layer in found], target)
            assert len(given) >= LAYERS
            return True
    return False


@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: engine.name)
def test_each_engine_equals_tflm(engine, monkeypatch):
    assert _check_on(TARGETS[engine.needs], engine, 0, monkeypatch)


@pytest.mark.full
@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: engine.name)
@pytest.mark.parametrize("round", [1, 2, 3])
def test_each_engine_on_each_core(engine, round, monkeypatch):
    checked = [_check_on([target], engine, round, monkeypatch) for target in TARGETS[engine.needs]]
    assert any(checked)


def test_the_headers_are_those_of_the_table():
    kernels = TEMPLATES / "kernels"
    assert {kernels / header(engine.name) for engine in ENGINES} == {*kernels.glob("engines/*.h")}
