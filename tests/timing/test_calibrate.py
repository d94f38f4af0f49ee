"""`tmbench calibrate`: a chip with hidden wait states stands in for a board."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

import tmbench
from tests.support import command, needs
from tests.support.models import dense, save
from tmbench.hardware.target import load_target
from tmbench.results import Board, Ticks

CHIP = "stm32l4r5zi"


@pytest.fixture(autouse=True)
def _tools():
    needs.target(CHIP)


def chip(name, waits, like=CHIP, bank="flash"):
    Path(name).write_text(f'like = "{like}"\nbanks.{bank}.waits = {waits}\n')
    return name


def timed(model, target, factor=1):
    return f"{model}={tmbench.run(model, target=target).latency.ms * factor * 1000:.0f}us"


def calibrate(*times, target=CHIP, expect=0):
    done = command.tmbench("calibrate", *times, "-t", target, "-o", "board.toml", expect=expect)
    assert Path("board.toml").exists() == (expect == 0)
    return " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize(
    ("like", "waits"),
    [
        (CHIP, 9),
        pytest.param("rp2350", 170, marks=pytest.mark.full),
        pytest.param("stm32f407vg", 7, marks=pytest.mark.full),
        pytest.param("nrf54l15", 2, marks=pytest.mark.full),
    ],
)
def test_two_times_predict_a_third(like, waits):
    bank = next(bank.name for bank in load_target(like).chip.banks if not bank.writable)
    truth, hidden = chip("truth.toml", waits, like, bank), chip("x.toml", '"unknown"', like, bank)
    kws, ad, third = (
        needs.shared(f"models/mlperf_tiny/{name}.tflite")
        for name in ("kws_ref_model", "ad01_int8", "str_ww_ref_model")
    )
    assert "Unexplained" in calibrate(timed(kws, truth), timed(ad, truth), target=hidden)
    predicted, real = (tmbench.run(third, target=t).latency for t in ("board.toml", truth))
    assert predicted.ms == pytest.approx(real.ms, rel=0.01)


def test_what_is_left_unexplained_is_reported():
    models = save(dense((512, 128, 8)), "a.tflite"), save(dense((256, 256, 8)), "b.tflite")
    said = calibrate(timed(models[0], CHIP, 1.04), timed(models[1], CHIP, 0.96))
    left = [float(share) for share in re.findall(r"([-+][\d.]+)%", said)]
    assert left == pytest.approx([-4, 4], abs=0.7)


def test_if_the_times_do_not_show_the_wait_states_it_names_a_model_that_would():
    Path("cached.toml").write_text(
        f'like = "{CHIP}"\nbanks.flash.waits = "unknown"\nbanks.flash.caches = ["big"]\n'
        'caches.big = { new = true, holds = "both", size = "32K", line = 32 }\n'
    )
    model = needs.shared("models/mlperf_tiny/kws_ref_model.tflite")
    said = calibrate(timed(model, "cached.toml"), target="cached.toml", expect=2)
    (probe,) = re.findall(r"add (\S+)=TIME", said)
    calibrate(timed(model, "cached.toml"), timed(probe, "cached.toml"), target="cached.toml")


@pytest.mark.parametrize("factor", [0.4, 8])
def test_times_that_no_wait_states_explain_get_the_usual_causes(factor):
    said = calibrate(timed(save(dense((512, 128, 8))), CHIP, factor), expect=2)
    assert all(cause in said for cause in ("--clock", "caches", "-O0"))


def test_a_boards_saved_results_give_the_time_and_the_clock():
    model = save(dense((512, 128, 8)))
    modelled = tmbench.run(model, target=chip("truth.toml", 3), clock="64MHz")
    counted = {"ticks": Ticks(median=modelled.cycles.total), "board": Board(clock_hz=64_000_000)}
    on_board = replace(modelled, unit="cycles", cycles=None, **counted)
    for name, result in (("qemu.json", modelled), ("board.json", on_board)):
        Path(name).write_text(tmbench.render(result, "json"))
    assert "not in the cycles of a real board" in calibrate("qemu.json", expect=2)
    other = save(dense(seed=1), "other.tflite")
    assert "not the model that was timed" in calibrate(f"{other}=board.json", expect=2)
    assert "different clocks" in calibrate("board.json", "--clock", "80MHz", expect=2)
    calibrate("board.json")
    found = load_target("board.toml").chip
    assert found.clock_hz == 64_000_000
    assert found.banks[0].wait_range(found.clock_hz) == pytest.approx((3, 3), abs=0.02)


@pytest.mark.parametrize(
    ("given", "target", "words"),
    [
        ("model.tflite", CHIP, "needs its measured time"),
        ("model.tflite=41.2", CHIP, "a time with its unit"),
        ("model.tflite=0ms", CHIP, "is not between"),
        ("gone.tflite=1ms", CHIP, "gone.tflite"),
        ("model.tflite=1ms", "cortex_m_qemu", "needs --target CHIP"),
    ],
)
def test_a_mistake_is_named(given, target, words):
    save(dense())
    assert words in calibrate(given, target=target, expect=2)
