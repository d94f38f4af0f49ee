"""The schedule follows the chip's memory, and is held to the modelled cycles there."""

from pathlib import Path

import numpy as np
import pytest

import tmbench
from benchmarks import schedules
from tests.compiler.networks import Network
from tests.support import needs
from tests.support.graphs import graph
from tests.support.models import save
from tmbench.bench.plan import compiled, target_for
from tmbench.hardware.chips import built_in_chip
from tmbench.model.reader import read_model
from tmbench.options.job import Job

SLOW_FLASH, CORE = "rp2350", "cortex_m_qemu:cortex-m33"


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target(CORE)


def convolutions(side, *channels):
    parts = Network(np.random.default_rng(0), "int8")
    x = parts.fresh([1, side, side, channels[0]])
    for count in channels[1:]:
        x = parts.convolution(x, count, taps=(3, 3))
    return save(graph(*parts.operators))


def chosen(result):
    return next(choice for choice in result.arena.choices if choice.chosen)


def test_resnet_is_no_slower_by_default_than_in_whole_layers_on_a_chip_with_slow_flash():
    model = needs.shared("models/mlperf_tiny/pretrainedResnet_quant.tflite")
    default, whole = (tmbench.run(model, target=SLOW_FLASH, no_pass=off) for off in ((), "rows"))
    assert default.verified == "exact"
    assert default.cycles.total <= 1.02 * whole.cycles.total


def test_a_chain_that_outgrows_the_cache_is_the_default_only_where_flash_is_fast():
    model = convolutions(24, 2, 32, 32, 32, 2)
    options = {"kernels": "portable"}
    bare, slow = (tmbench.run(model, target=target, **options) for target in (CORE, SLOW_FLASH))
    assert chosen(bare).chains and bare.arena.total < slow.arena.total
    blind = tmbench.run(model, target=SLOW_FLASH, arena_size=bare.arena.total, **options)
    assert blind.cycles.total > 1.1 * slow.cycles.total

    rows = tmbench.fit(model, target=[SLOW_FLASH, "mcxn947"], **options).chips
    for row in rows:
        alone = tmbench.run(model, target=row.chip, **options)
        assert (row.ram, row.latency_ms, row.squeezed) == (alone.ram.total, alone.latency.ms, False)


def test_a_layer_with_more_weights_than_the_cache_holds_reads_them_once():
    model = convolutions(8, 64, 64)  # 36K of weights
    result = tmbench.run(model, target=SLOW_FLASH, kernels="portable")
    flash = built_in_chip(SLOW_FLASH).banks[0]
    once = result.flash.total * flash.waits_at(150_000_000) / flash.width
    assert result.verified == "exact"
    assert result.cycles.memory_stalls < 2 * once


def test_blocks_of_channels_give_up_scratch_to_stay_within_tflms_arena():
    """Blocks cannot overlap their input, so with all their scratch they would be over."""
    model = needs.shared("more_models/sipeed/mnist_resnet_f.tflite")
    result = tmbench.run(model, target=SLOW_FLASH)
    assert result.verified == "close"
    assert result.arena.total <= 15_440  # TFLM with CMSIS-NN, on a Cortex-M4
    fastest = tmbench.run(model, target=SLOW_FLASH, arena_size="100K")
    assert result.cycles.total <= 1.03 * fastest.cycles.total


def test_an_lstm_is_charged_for_the_weights_that_each_of_its_calls_reads_again():
    """Shorter chunks of time steps take less RAM, and 78% more cycles on this chip."""
    (path,) = needs.shared().glob("*models/**/micro_speech_lstm.tflite")
    job = Job(model=str(path), target="imxrt1062")
    program = compiled(job, read_model(path), target_for(job))
    whole = program.candidates.every[0].schedule.groups[0]
    assert program.choices[0].candidate.schedule.groups[0].cpu.lean == whole.cpu.lean is False


def test_the_estimate_follows_the_modelled_cycles():
    chips = [built_in_chip(name) for name in (SLOW_FLASH, "stm32u585ai")]
    model = needs.shared("models/mlperf_tiny/str_ww_ref_model.tflite")
    rows = list(schedules.rows_of(Path(model), chips, "build"))
    assert len(rows) == 2
    for row in rows:
        assert row.slower <= schedules.MOST_SLOWER
        assert row.default.estimated == pytest.approx(row.default.modelled, rel=0.2)


def test_a_bare_core_is_not_charged_for_the_waits_that_an_engine_allows_for():
    """On a Cortex-M4, copying the weights to scratch pays only where the flash has wait states."""
    model = needs.shared("models/tflm/micro_speech_lstm.tflite")
    default, copying = (
        tmbench.run(model, target="cortex_m_qemu:cortex-m4", **options)
        for options in ({}, {"no_pass": "all"})
    )
    assert default.cycles.total < 0.95 * copying.cycles.total
