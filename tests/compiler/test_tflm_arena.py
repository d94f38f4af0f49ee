"""The default may take as much RAM as `tflm_arena` says, so that must never be above what a real
TFLM takes, and should be close to it."""

import csv

import numpy as np
import pytest

from tests.kernels.test_least_ram import _model
from tests.support import needs
from tmbench.check.reference import run_references
from tmbench.compiler.lowering import Cpu
from tmbench.compiler.program import rewritten
from tmbench.compiler.settings import Settings
from tmbench.compiler.tflm_arena import tflm_arena
from tmbench.model.compression import expand
from tmbench.model.reader import read_model

CPUS = {
    "cortex-m0plus": Cpu("portable", "armv6-m"),
    "cortex-m4": Cpu("dsp", "armv7e-m"),
    "cortex-m55": Cpu("helium", "armv8.1-m.main"),
}


def _figure(model, cpu):
    *_, (_, ir) = rewritten(expand(model), cpu, Settings())
    return tflm_arena(ir)


def _rows(name):
    with needs.shared(f"baseline/{name}").open(newline="") as file:
        return list(csv.DictReader(file))


def _public(row):
    return _figure(read_model(str(needs.shared(f"models/{row['model']}"))), CPUS[row["core"]])


def test_it_is_just_below_the_arenas_measured_with_cmsis_nn():
    missing = {
        (row["model"], row["core"]): int(row["arena_bytes"]) - _public(row)
        for row in _rows("tflm_cmsis_nn.csv")
    }
    assert len(missing) == 24
    assert min(missing.values()) >= 0, missing
    # TFLM's planner leaves gaps in vww, and an SVDF's scratch and Helium's tables are not counted.
    loose = {model for (model, core), size in missing.items() if size > 128 and "m55" not in core}
    assert loose <= {"mlperf_tiny/vww_96_int8.tflite", "tflm/keyword_scrambled.tflite"}


@pytest.mark.full
def test_it_is_below_the_ram_measured_for_more_models():
    rows = [row for row in _rows("all_models.csv") if row["tmbench_0_1_0_ram"]]
    assert len(rows) > 60
    assert not [row for row in rows if _public(row) > int(row["tflm_ram"])]


def test_it_is_below_the_wheels_arena_for_random_layers():
    """The wheel has the reference kernels. Its records have a 64-bit host's pointers, and it keeps
    others to report on them, which makes at least 512 bytes more."""
    needs.wheel()
    rng = np.random.default_rng(11)
    models = [_model(rng) for _ in range(60)]
    references = run_references([(model, []) for model in models])
    missing = [
        reference.arena.total - 512 - _figure(model, Cpu(isa="rv32imc"))
        for model, reference in zip(models, references, strict=True)
        if reference.arena
    ]
    assert len(missing) > 50
    assert min(missing) >= 0
    assert np.median(missing) < 256
