"""A tick is one instruction, with the cost of timing taken out."""

from pathlib import Path

import pytest

from tests.firmware import toy
from tests.support import needs
from tmbench.base.errors import ToolError
from tmbench.base.paths import TARGETS

SIMULATED = [
    *("cortex_m_qemu:cortex-m0plus", "cortex_m_qemu:cortex-m33", "cortex_m_corstone_300"),
    *("riscv32_generic", "xtensa", str(needs.ROOT / "examples/stm32f405/stm32f405.toml")),
]


def spun(target, turns):
    """Runs a loop of that many turns in the first inference only, since it can be very long."""
    before = f"volatile uint32_t turns = {turns}u;"
    return toy.run(target, toy.project("port::spin(turns); turns = 1;", before))


@pytest.mark.parametrize("target", SIMULATED)
def test_two_more_instructions_are_two_more_ticks(target):
    short, long = spun(target, 1000), spun(target, 1001)
    assert (short.unit, long.first - short.first) == ("instructions", 2)
    assert 2000 < short.first < 2025
    assert short.events[1].ticks <= 2  # an empty layer


@pytest.mark.parametrize(
    "target",
    ["cortex_m_qemu", *(pytest.param(t, marks=pytest.mark.full) for t in SIMULATED[2:5])],
)
def test_counts_past_32_bits(target):
    turns = 2**31 + 1000
    assert spun(target, turns).first - spun(target, 1000).first == 2**32


def changed_board(old, new):
    Path("board.toml").write_text(
        (TARGETS / "machines/cortex_m_qemu.toml").read_text().replace(old, new)
    )
    return "board.toml"


def test_a_dead_counter_gives_null_and_fails_a_budget():
    toy.run(changed_board("0x4002801", "0x2100001"))
    log = Path("built/run.log").read_bytes()
    result = toy.result_of(log, max_ticks=10**9, allow_unchecked=True)
    assert result.ticks.median is result.layers[0].ticks is None
    assert result.status == "failed"


def test_a_counter_that_is_off_is_refused():
    with pytest.raises(ToolError, match="does not count instructions exactly"):
        toy.run(changed_board("shift=7", "shift=6"))


def test_a_cycle_counter_is_preferred_and_called_cycles():
    """A timer that moves stands in for the core's own counter, which QEMU lacks."""
    board = changed_board("[defines]", "[defines]\nTMBENCH_CYCLE_COUNTER = 0x40028018")
    Path(board).write_text(Path(board).read_text().replace('unit = "instructions"', ""))
    found = spun(board, 1000)
    assert found.unit == "cycles"
    assert found.first == pytest.approx(2000 * 3.2, rel=0.02)
