"""`tmbench fit`: its figures are `run`'s, and its verdicts respect the error band."""

import json
import re
from pathlib import Path

import pytest

from tests.report.browser import chromium
from tests.support import needs
from tests.support.command import tmbench
from tests.support.models import dense, save
from tests.support.programs import qemu_without_plugins
from tmbench import InputError, fit, render, run
from tmbench.check import reference, step
from tmbench.model.reader import read_model
from tmbench.results.timing import Band
from tmbench.runtimes.builtin import memory

# One with checked memory, one of the same core whose wait states are not known, and another core.
CHIPS = ("stm32l4r5zi", "psoc62", "rp2040")
WIDTHS = (256, 128, 16)


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target("cortex_m_qemu")


def test_the_figures_equal_those_of_run_and_each_core_runs_once():
    model = save(dense(WIDTHS))
    rows = fit(model, target=CHIPS, rate="10Hz").chips
    assert len(list(Path("tmbench-build").glob("*/run.log"))) == 2
    assert {row.chip for row in rows} == set(CHIPS)
    for row in rows:
        alone = run(model, target=row.chip)
        latency = alone.latency
        assert (row.ram, row.flash) == (alone.ram.total, alone.flash.total)
        assert (row.min_ms, row.latency_ms, row.max_ms) == (
            latency.min_ms,
            latency.ms,
            latency.max_ms,
        )
        assert (row.fits, row.load) == (True, pytest.approx(latency.ms / 100))


def test_a_load_whose_band_crosses_100_per_cent_is_marginal():
    model = save(dense(WIDTHS))
    (row,) = fit(model, target=CHIPS[0]).chips
    assert (row.fits, row.load) == (True, None)
    rates = {"yes": 999 / row.max_ms, "marginal": 999 / row.latency_ms, "no": 1001 / row.min_ms}
    for verdict, rate in rates.items():
        (loaded,) = fit(model, target=CHIPS[0], rate=rate).chips
        assert (loaded.verdict, loaded.fits) == (verdict, {"yes": True, "no": False}.get(verdict))


def test_models_add_up_and_a_reserve_counts_to_the_byte():
    models = save(dense(WIDTHS), "a.tflite"), save(dense(), "b.tflite")
    alone = [run(model, target=CHIPS[0]) for model in models]
    (row,) = fit(*models, target=CHIPS[0], rate=["10Hz", "100Hz"]).chips
    first, second = (result.latency.ms for result in alone)
    assert (row.latency_ms, row.load) == pytest.approx((first + second, first / 100 + second / 10))
    assert row.flash == sum(result.flash.total for result in alone)
    assert row.ram == sum(r.ram.total for r in alone) - min(r.ram.stack for r in alone)
    assert row.ram + row.ram_left == 640 * 1024

    (full,) = fit(*models, target=CHIPS[0], reserve_flash=row.flash_left).chips
    assert (full.fits, full.flash_left) == (True, 0)
    (over,) = fit(*models, target=CHIPS[0], reserve_flash=row.flash_left + 1).chips
    assert (over.fits, over.reason) == (False, "1 byte too little flash")


def test_the_command_with_a_chip_of_the_users_that_is_too_small():
    name = "<b>small"
    Path("small.toml").write_text(
        f'like = "{CHIPS[0]}"\nname = "{name}"\nbanks.flash.size = "16K"\n'
    )
    command = ["fit", save(dense(WIDTHS)), "-t", "small.toml"]
    tmbench(*command, expect=1)
    files = ["--json", "fit.json", "--html", "fit.html"]
    done = tmbench(*command, "-t", CHIPS[0], "--rate", "10Hz", *files, env={"COLUMNS": "80"})
    assert "It fits 1 of 2 chips" in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80
    saved = json.loads(Path("fit.json").read_text())
    assert saved["schema"] == 1
    assert [(row["chip"], row["fits"]) for row in saved["chips"]] == [
        (CHIPS[0], True),
        (name, False),
    ]
    assert (saved["chips"][1]["latency_ms"], saved["chips"][1]["load"]) == (None, None)
    with chromium() as open_page:
        page = open_page(Path("fit.html"), width=380)
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert page.locator("tbody b").all_text_contents() == [CHIPS[0], name]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"target": "x86"}, "not a chip"), ({"rate": [1, 2]}, "2 rates for 1 model")],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises(InputError, match=words):
        fit(save(dense()), **options)


def test_a_small_chip_gets_a_smaller_schedule_as_in_run_and_a_budget_only_names_it():
    model = needs.shared("models/mlperf_tiny/pretrainedResnet_quant.tflite")
    Path("small.toml").write_text(f'like = "{CHIPS[0]}"\nbanks.sram.size = "22K"\n')
    roomy, small = sorted(
        fit(model, target=[CHIPS[0], "small.toml"]).chips, key=lambda row: -row.ram
    )
    assert (roomy.fits, roomy.squeezed, small.fits, small.squeezed) == (True, False, True, True)
    assert "fits only with `--" in small.notes[-1]
    alone = run(model, target="small.toml")
    assert (small.ram, small.latency_ms) == (alone.ram.total, alone.latency.ms)

    gated = run(model, target=CHIPS[0], max_ram="22K")
    assert gated.ram.total == roomy.ram
    (option,) = re.findall(r"With `(.*?)` the arena", gated.failures[0])
    tmbench("run", model, "-t", CHIPS[0], "--max-ram", "22K", *option.split())
    assert option in tmbench("analyze", model, "-t", CHIPS[0]).stdout
    assert option in render(gated, "html")


def counting(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(a) or original(*a, **k))
    return calls


def test_each_core_is_planned_once_and_the_reference_asked_once(monkeypatch):
    planned = counting(monkeypatch, memory, "compile_graph")
    asked = counting(monkeypatch, reference, "_ask")
    assert all(row.fits for row in fit(save(dense()), target=CHIPS).chips)
    assert (len(planned), len(asked)) == (2, 1)


def test_a_wrong_output_makes_the_verdict_unknown(monkeypatch):
    def of_another_model(model, *arguments, **options):
        other = read_model(str(save(dense(seed=1), "other.tflite")))
        return reference.run_reference(other, *arguments, **options)

    monkeypatch.setattr(step, "run_reference", of_another_model)
    found = fit(save(dense()), target=CHIPS[0])
    assert (found.chips[0].verdict, found.chips[0].fits) == ("unknown", None)
    assert "differs from TFLM" in found.failures[0]


def test_a_time_without_an_upper_end_makes_the_verdict_unknown(monkeypatch):
    monkeypatch.setattr(Band, "bounded", False)
    (row,) = fit(save(dense()), target=CHIPS[0], rate="1Hz").chips
    assert (row.verdict, row.max_load < 1) == ("unknown", True)


def test_a_row_does_not_repeat_in_a_note_what_it_shows():
    Path("slow.toml").write_text(f'like = "{CHIPS[0]}"\nbanks.flash.waits = "unknown"\n')
    model = save(dense())
    assert run(model, target="slow.toml", spend_ram="1M").note_kinds == ("wait_states",)
    assert fit(model, target="slow.toml", spend_ram="1M").chips[0].notes == ()
    (row,) = fit(model, target=CHIPS[0], simulator_path=qemu_without_plugins()).chips
    assert len(row.notes) == 1 and "built with plugins" in row.notes[0]


def test_two_chip_files_with_one_stem_are_two_rows_and_one_chip_twice_is_one():
    for folder, size in (("a", "16K"), ("b", "1M")):
        Path(folder).mkdir()
        Path(folder, "own.toml").write_text(f'like = "{CHIPS[0]}"\nbanks.flash.size = "{size}"\n')
    targets = ["a/own.toml", "b/own.toml", CHIPS[0], CHIPS[0].upper()]
    rows = fit(save(dense(WIDTHS)), target=targets).chips
    assert {r.chip: r.fits for r in rows} == {targets[0]: False, targets[1]: True, CHIPS[0]: True}
    assert len(rows) == 3


def test_each_model_is_placed_by_itself():
    models = (needs.shared(f"faults/0.2.0/{name}.tflite") for name in ("a100k", "a50k"))
    assert fit(*models, target="stm32f407vg").chips[0].fits


def test_vela_is_told_the_room_that_there_is():
    model = needs.shared("models/tflm/mobilenet_v2_int8.tflite")
    rows = fit(model, target="himaxwe2", reserve_ram="1M").chips
    (with_npu,) = (row for row in rows if row.npu)
    assert with_npu.fits and with_npu.ram_left >= 0  # at its fastest it would take 1.4 MiB


def test_a_long_table_leaves_the_notes_on_chips_to_the_page():
    model, said = save(dense(WIDTHS)), "Cortex-M4 shares this RAM"
    chips = ("stm32h747xi", "stm32h743zi", "stm32h7a3zi", "imxrt1062", "giga-r1")
    options = [f"--target={chip}" for chip in chips]
    assert said in " ".join(tmbench("fit", model, *options[:2]).stdout.split())
    printed = " ".join(tmbench("fit", model, *options, "--html", "fit.html").stdout.split())
    assert said not in printed and "name a few chips with --target" in printed
    assert said in Path("fit.html").read_text()
