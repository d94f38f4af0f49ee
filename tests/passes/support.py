"""What the tests of all passes need."""

import numpy as np
import pytest

from tests.support.models import parsed
from tests.support.rig import SIMD_TARGETS, Case
from tmbench.compiler.ir.validate import validate
from tmbench.compiler.lowering import Cpu
from tmbench.compiler.program import rewritten
from tmbench.compiler.settings import Settings
from tmbench.model.compression import expand


def before_and_after(model, name, cpu=None):
    """The IR that a pass is given, and the one that it returns."""
    graph = expand(parsed(model))
    stages = dict(rewritten(graph, cpu or Cpu(), Settings()))
    validate(stages[name])
    return stages[list(stages)[list(stages).index(name) - 1]], stages[name]


def names(ir):
    return [node.name for node in ir.main.nodes]


def hard_samples(model, rng):
    """Random inputs, the least and the greatest, and a random mixture of those two."""

    def values(tensor, how):
        is_float = tensor.type == "float32"
        low, high = (
            (-4, 4) if is_float else (np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max)
        )
        if how == "random":
            return rng.uniform(low, high, tensor.shape)
        return rng.choice({"low": [low], "high": [high], "both": [low, high]}[how], tensor.shape)

    return [[values(t, how) for t in model.inputs] for how in ("random", "low", "high", "both")]


def cases(network, seeds):
    """Makes a case for each seed. Every third one is scheduled for the least RAM."""
    models = {seed: network(seed) for seed in seeds}
    return [
        Case(
            model,
            hard_samples(model, np.random.default_rng(seed)),
            f"seed {seed}",
            settings=Settings(optimize="speed" if seed % 3 else "ram"),
        )
        for seed, model in models.items()
    ]


def on_every_core(quick, full):
    """Parameters `target` and `seeds`: `quick` networks on the host, and fewer on each core."""
    few = max(quick // 4, 1)
    return pytest.mark.parametrize(
        ("target", "seeds"),
        [
            ("x86", range(quick)),
            *((t, range(100 + few * n, 100 + few * (n + 1))) for n, t in enumerate(SIMD_TARGETS)),
            *(
                pytest.param(
                    t, range(1000 + full * n, 1000 + full * (n + 1)), marks=pytest.mark.full
                )
                for n, t in enumerate(("x86", *SIMD_TARGETS))
            ),
        ],
        ids=str,
    )
