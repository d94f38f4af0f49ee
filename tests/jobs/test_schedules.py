"""Choosing between RAM and time, through whole jobs."""

from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import tmbench
from benchmarks import arenas
from tests.compiler.networks import Network
from tests.support import needs
from tests.support.graphs import graph, tensor
from tests.support.models import save
from tests.support.rig import SIMD_TARGETS
from tmbench.base.errors import InputError
from tmbench.check.defects import wrong_answer
from tmbench.hardware.target import load_target
from tmbench.model.reader import read_model
from tmbench.options.job import Job
from tmbench.runtimes.builtin.arena import arena_of
from tmbench.runtimes.builtin.memory import compile_for

M4 = "cortex_m_qemu:cortex-m4"


def planned(path, target=M4, **options):
    job = Job(model=str(path), target=target, **options)
    return arena_of(compile_for(read_model(job.model), load_target(target), job))


def hourglass(side=24, channels=32, float_input=False):
    """Three wide tensors between a thin input and a thin output."""
    parts = Network(np.random.default_rng(0), "int8")
    source = parts.fresh([1, side, side, 1])
    if float_input:
        parts.add("QUANTIZE", [tensor(source.shape, "float32")], source)
    wide = parts.convolution(source, channels, taps=(3, 3))
    parts.convolution(parts.activation(parts.convolution(wide, taps=(3, 3))), 1, taps=(1, 1))
    return save(graph(*parts.operators))


@pytest.mark.parametrize("name", arenas.LIMITS)
def test_the_smallest_arena_of_a_public_model(name):
    path = needs.shared(f"models/{name}.tflite")
    assert planned(path, arenas.M55, optimize="ram").total <= arenas.LIMITS[name]


def test_layers_in_a_chain_keep_their_rows_and_are_each_checked():
    needs.wheel()
    needs.target(M4)
    result = tmbench.run(hourglass(), target=M4, optimize="ram", layer_outputs="layers")
    (chosen,) = (choice for choice in result.arena.choices if choice.chosen)
    assert (chosen.chains, chosen.arena) == (((0, 3),), result.arena.total)
    assert result.arena.total < 24 * 24 * 32 / 2
    assert (result.verified, result.check.layers) == ("exact", 4)
    assert all(layer.ticks and layer.cycles for layer in result.layers)
    assert sum(layer.ticks for layer in result.layers) == pytest.approx(result.ticks.median, 0.02)
    assert sorted(np.load(path).size for path in Path("layers").iterdir())[-1] == 24 * 24 * 32


def test_each_choice_names_the_option_that_selects_it():
    model = hourglass()
    choices = planned(model).choices
    assert len(choices) > 2
    for choice in choices:
        flag, value = choice.option.split()
        assert planned(model, **{flag[2:].replace("-", "_"): value}).total == choice.arena
    with pytest.raises(InputError, match=f"Use --arena-size {choices[-1].arena}"):
        planned(model, arena_size=choices[-1].arena - 1)
    assert planned(model, max_ram=1000).total == planned(model).total


def test_an_export_makes_the_same_choice():
    model = hourglass()
    size = planned(model, optimize="ram").total
    tmbench.export(model, "out", target=M4, optimize="ram", name="net")
    assert f"NET_ARENA_SIZE {size} " in Path("out/net.h").read_text().replace("\n", " ")


def test_a_chip_keeps_the_default_unless_only_a_slower_schedule_fits():
    """Decoding the weights again for every row is slow, so the default is not the smallest."""
    path = needs.shared("models/compressed/kws_pc4_decode.tflite")
    default, target = planned(path), load_target("stm32l4r5zi")

    def arena_with(ram):
        flash, bank = (next(b for b in target.chip.banks if b.kind == k) for k in ("flash", "ram"))
        chip = replace(target.chip, banks=(flash, replace(bank, size=ram)))
        return compile_for(read_model(path), replace(target, chip=chip), Job(model="m")).arena_size

    assert arena_with(default.total + 2048) == default.total
    assert default.choices[-1].arena <= arena_with(default.total + 512) < default.total


def test_the_phases_of_a_transposed_convolution_share_their_scratch():
    arena = planned(needs.shared("more_models/keras/conv_transpose_int8.tflite"))
    assert [b.kind for b in arena.buffers if b.first_layer == 4].count("scratch") == 1


def test_a_float_input_that_fills_the_arena_gets_advice():
    smallest = planned(hourglass(96, 8, float_input=True)).choices[-1]
    assert "takes 36,864 bytes. As int8 it would take 9,216" in smallest.advice


def test_each_refusal_for_lack_of_ram_passes_the_advice_on():
    needs.target(M4)
    model, advice = hourglass(192, 4, float_input=True), "tmbench convert --io int8"
    for refused in (tmbench.run, tmbench.build):
        with pytest.raises(InputError, match=f"stm32f411ce cannot hold .*{advice}"):
            refused(model, target="stm32f411ce")
    with pytest.raises(InputError, match=f"is too small.*{advice}"):
        planned(model, arena_size="100K")
    (row,) = tmbench.fit(model, target="stm32f411ce").chips
    assert row.fits is False and advice in row.notes[0]


def test_the_layers_of_a_loop_have_rows_with_their_calls():
    needs.wheel()
    needs.target(M4)
    result = tmbench.run(needs.shared("more_models/keras/gru_b1_float.tflite"), target=M4)
    assert sum(layer.macs for layer in result.layers) == 2656
    assert {layer.calls for layer in result.layers if layer.subgraph} == {10, 11}
    ticks = [layer.ticks for layer in result.layers]
    assert sum(ticks) == pytest.approx(result.ticks.median, 0.05)
    assert max(ticks) < sum(ticks) / 2
    assert all(bool(layer.cycles) == bool(layer.ticks) for layer in result.layers)


@pytest.mark.full
@pytest.mark.parametrize("target", SIMD_TARGETS)
def test_every_public_model_that_has_a_smaller_arena_computes_the_same_in_it(target):
    needs.wheel()
    needs.target(target)
    ran = 0
    for path in sorted(needs.shared().glob("*models/**/*.tflite")):
        try:
            if len(planned(path, target).choices) == 1:
                continue
            smallest = tmbench.run(path, target=target, optimize="ram")
        except InputError:  # it cannot be built, or is too large for the board
            continue
        plain = tmbench.run_all([path], target=target, no_pass=["rows", "reorder"])[0]
        verdicts = ("unchecked",) if wrong_answer(read_model(path)) else ("exact", "close")
        assert smallest.verified in verdicts, (path, smallest.check.reason)
        if smallest.verified != "close" and not plain.error:
            assert smallest.output_crc32 == plain.output_crc32, path
        ran += 1
    assert ran > 20
