"""--spend-ram: the fastest code within that much RAM, and the note that offers it."""

import re
from pathlib import Path

import pytest

import tmbench
from tests.support import needs
from tests.support.models import dense, save
from tmbench import InputError
from tmbench.results import words

CHIP = "rp2350"  # whose flash is slow
WIDTHS = (256, 128, 64, 64, 16)  # 32K, 8K, 4K and 1K of weights


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target("cortex_m_qemu")


def offered(notes):
    """The size and the gain."""
    ((size, percent),) = re.findall(r"`--spend-ram (\w+)` would save about (\d+)%", " ".join(notes))
    return size, int(percent) / 100


def test_more_ram_is_faster_and_stays_within_the_budget():
    model = save(dense(WIDTHS))
    plain = tmbench.run(model, target=CHIP)
    cycles = [plain.cycles.total]
    for size in (8 << 10, 20 << 10, 40 << 10, 64 << 10):
        result = tmbench.run(model, target=CHIP, spend_ram=size)
        ram = result.ram
        assert (result.verified, result.output_crc32) == ("exact", plain.output_crc32)
        assert ram.copies and ram.arena + ram.copies < ram.total <= size
        assert result.flash.weights == plain.flash.weights
        cycles.append(result.cycles.total)
    assert cycles == sorted(set(cycles), reverse=True)
    assert not words.notes(result, "spare_ram")


@pytest.mark.parametrize("chip", [CHIP, "stm32l4r5zi", "stm32u585ai", "apollo510"])
def test_the_offered_option_gives_the_offered_gain(chip):
    model = save(dense(WIDTHS))
    plain = tmbench.run(model, target=chip)
    size, gain = offered(words.notes(plain, "spare_ram"))
    faster = tmbench.run(model, target=chip, spend_ram=size)
    assert gain == pytest.approx(1 - faster.cycles.total / plain.cycles.total, abs=0.03)


def test_the_offer_keeps_to_the_ram_that_the_chip_has():
    Path("small.toml").write_text(f'like = "{CHIP}"\nbanks.sram.size = "20K"\n')
    model = save(dense(WIDTHS))
    plain = tmbench.run(model, target="small.toml")
    size, gain = offered(plain.notes)
    for asked in (size, "1M"):
        faster = tmbench.run(model, target="small.toml", spend_ram=asked)
        assert faster.ram.total <= 20 << 10
        assert 1 - faster.cycles.total / plain.cycles.total >= gain - 0.02


def test_nothing_is_copied_where_flash_has_no_waits():
    result = tmbench.run(save(dense(WIDTHS)), target="cortex_m_qemu", spend_ram="1M")
    assert (result.ram.copies, words.notes(result, "spare_ram")) == (None, [])


@pytest.mark.parametrize("options", [{}, {"spend_ram": "20K"}], ids=str)
def test_fit_gives_the_figures_and_the_offer_of_run(options):
    model = save(dense(WIDTHS))
    for row in tmbench.fit(model, target=[CHIP, "stm32u585ai"], **options).chips:
        alone = tmbench.run(model, target=row.chip, **options)
        assert (row.ram, row.flash) == (alone.ram.total, alone.flash.total)
        assert row.latency_ms == alone.latency.ms
        assert list(row.notes) == words.notes(alone, "spare_ram") != []


def test_models_that_fit_adds_up_share_the_budget():
    models = save(dense(WIDTHS), "a.tflite"), save(dense(WIDTHS, seed=1), "b.tflite")
    (plain,) = tmbench.fit(*models, target=CHIP).chips
    size, gain = offered(plain.notes)
    (some,), (most,) = (tmbench.fit(*models, target=CHIP, spend_ram=s).chips for s in ("64K", size))
    assert some.fits and 56 << 10 < some.ram <= 64 << 10
    assert most.latency_ms <= plain.latency_ms * (1.02 - gain) < some.latency_ms < plain.latency_ms
    (row,) = tmbench.fit(*models, target=CHIP, spend_ram=500).chips
    assert row.fits is False and "more RAM than --spend-ram" in row.reason


def test_a_budget_that_is_too_small_is_refused_before_or_after_the_run():
    model = save(dense(WIDTHS))
    plain = tmbench.run(model, target=CHIP)
    with pytest.raises(InputError, match="the smallest arena alone takes"):
        tmbench.run(model, target=CHIP, spend_ram=plain.arena.choices[-1].arena - 1)
    with pytest.raises(InputError, match="are stack"):
        tmbench.run(model, target=CHIP, spend_ram=plain.arena.choices[-1].arena + 8)


@pytest.mark.parametrize(
    "other", [{"optimize": "ram"}, {"arena_size": "8K"}, {"weights_region": "sram"}], ids=str
)
def test_an_option_that_decides_the_same_is_refused(other):
    with pytest.raises(InputError, match=r"--spend-ram and --.* give one"):
        tmbench.run(save(dense()), target=CHIP, spend_ram="64K", **other)
