"""A run with nothing changed uses the last run's code and prices, and no other run does."""

from pathlib import Path

import pytest
from msgspec.structs import replace

import tmbench
from tests.support import needs
from tests.support.models import dense, save
from tmbench.base import remembered
from tmbench.runtimes import builtin
from tmbench.timing import pricing

CHIP = 'like = "stm32l4r5zi"\nbanks.flash.waits = {}\n'


@pytest.fixture(autouse=True)
def _nothing_remembered():
    """Replaces the fixture of that name, so that these tests do remember."""
    needs.wheel()
    needs.target("cortex_m_qemu")


def run(model, **options):
    return replace(tmbench.run(model, **options), provenance=None)


def test_a_second_run_neither_compiles_nor_prices_and_gives_the_same(monkeypatch):
    model = save(dense((64, 32, 8), type="float32"))
    options = {"target": "rp2040", "max_cycles": "1M"}  # whose worst case takes a second build
    first = run(model, **options)
    assert "worst_case" in first.note_kinds
    monkeypatch.delattr(builtin, "compile_for")
    assert run(model, **options) == first
    monkeypatch.delattr(pricing, "price_core")
    assert run(model, target="rp2040").cycles.total == first.cycles.total


def test_each_change_gives_what_a_first_run_gives():
    model = save(dense((64, 32, 8)))
    earlier = []
    for widths, waits, options in (
        ((64, 32, 8), 2, {}),
        ((64, 32, 8), 7, {}),
        ((64, 32, 8), 7, {"kernels": "portable"}),
        ((64, 32, 8), 7, {"kernels": "portable", "cflags": "-Os"}),
        ((64, 16, 8), 7, {"kernels": "portable", "cflags": "-Os"}),
    ):
        Path("chip.toml").write_text(CHIP.format(waits))
        save(dense(widths), model)
        found = run(model, target="chip.toml", **options)
        assert found == run(model, target="chip.toml", build_dir=f"new{len(earlier)}", **options)
        assert found.cycles.total not in earlier
        earlier.append(found.cycles.total)


def test_a_second_fit_prices_again_only_if_a_chip_has_changed(monkeypatch):
    model = save(dense((64, 32, 8)))

    def times(waits, **options):
        Path("chip.toml").write_text(CHIP.format(waits))
        rows = tmbench.fit(model, target=["chip.toml", "nrf52840"], **options).chips
        return {row.chip: row.latency_ms for row in rows}

    first, slower = times(2), times(7)
    assert slower["chip"] > first["chip"]
    assert slower == times(7, build_dir="new")
    monkeypatch.delattr(pricing, "price_core")
    assert times(7) == slower


def test_a_damaged_file_or_another_tmbench_is_not_trusted(monkeypatch):
    file = Path("kept")
    assert remembered.remembered(file, "key", lambda: 1) == 1
    assert remembered.remembered(file, "key", lambda: 2) == 1
    file.write_bytes(file.read_bytes().replace(b"K\x01", b"K\x07"))
    assert remembered.remembered(file, "key", lambda: 3) == 3
    monkeypatch.setattr(remembered, "state_of_tmbench", lambda: "edited")
    assert remembered.remembered(file, "key", lambda: 4) == 4
