"""The engines are right with either compiler and any project's flags, or do not compile."""

import numpy as np
import pytest

import tmbench
from tests.kernels import layers
from tests.kernels.test_engines import ENGINES, accepted_layers, watch
from tests.support import needs
from tests.support.graphs import graph
from tmbench.base.errors import ToolError
from tmbench.compiler.engines import table
from tmbench.hardware.target import load_target
from tmbench.model.writer import write_model

M0, M4, M7 = (f"cortex_m_qemu:cortex-{core}" for core in ("m0plus", "m4", "m7"))
M55 = "cortex_m_corstone_300"
FLAGS = ("-O0", "-O1", "-O2 -flto", "-O3", "-Os -fno-omit-frame-pointer")
IN_CI = {(M4, "clang", "-O0"), (M55, "clang", "-O0")}


def every_engine(target, monkeypatch):
    """A model with a layer for each engine that the core can run, and that the table chooses."""
    rng, found = np.random.default_rng(3), []
    for engine in ENGINES:
        given = []
        with monkeypatch.context() as patch:
            watched = [watch(e, given) if e is engine else e for e in ENGINES]
            patch.setattr(table, "table", lambda watched=watched: watched)
            found += accepted_layers(given, target, rng, 1, tries=200)
    return write_model(graph(*found))


@pytest.mark.parametrize(
    ("target", "toolchain", "flags"),
    [
        pytest.param(*build, marks=() if build in IN_CI else pytest.mark.full)
        for build in ((t, c, f) for t in (M0, M4, M7, M55) for c in ("gcc", "clang") for f in FLAGS)
    ],
)
def test_any_flags_give_tflms_outputs(target, toolchain, flags, monkeypatch):
    needs.wheel()
    needs.target(load_target(target, toolchain))
    model = every_engine(target, monkeypatch)
    result = tmbench.run(model, target=target, toolchain=toolchain, cflags=flags)
    assert result.verified in ("exact", "close"), result.error or result.check


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
def test_assembly_does_not_compile_where_a_register_is_reserved(toolchain):
    needs.target(load_target(M4, toolchain))
    model = write_model(
        graph(layers.convolution(np.random.default_rng(0), "int8", (1, 4, 4, 8), 8))
    )
    options = {"target": M4, "toolchain": toolchain, "cflags": "-ffixed-r9"}
    with pytest.raises(ToolError, match="Build without -ffixed-r9"):
        tmbench.build(model, **options)
    tmbench.build(model, kernels="portable", **options)
