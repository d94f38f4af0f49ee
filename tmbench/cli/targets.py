"""`tmbench targets`"""

from itertools import groupby
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from tmbench.hardware.chip import Bank, Chip
    from tmbench.hardware.target import Target

CHIP_HEADER = ("Chip", "Core", ">MHz", ">RAM KiB", ">Flash KiB", "Waits", "NPU")
BOARD_HEADER = ("Board", "Core", ">MHz", ">RAM KiB", ">Flash KiB")

_ABOUT_CHIPS = (
    "RAM is what the maker's SDK leaves for static arrays. Waits says how well the wait states of "
    "the flash are known. You can shorten most chips' names. --target also takes the part number "
    "of any STM32F4, F7, G0, G4, H5, H7, L4, U5 or WB, as in stm32f446re, or its Nucleo board, as "
    "in nucleo-f446re."
)
_EXAMPLES = """\b
Examples:
  tmbench targets
  tmbench targets nrf52840
  tmbench targets pico2 STM32F446RET6
  tmbench targets my_board.toml
"""


@click.command(epilog=_EXAMPLES)
@click.argument("specs", metavar="[TARGET]...", nargs=-1)
def command(specs: tuple[str, ...]) -> None:
    """List the chips, the boards and the cores, with their memory, and say which cores can be
    run on this computer.

    Name a chip or a board to see its wait states and caches, and the source of each figure.
    """
    from tmbench.hardware.chips import built_in_boards, built_in_chips, further_chips
    from tmbench.hardware.target import built_in_targets, load_target
    from tmbench.report import plain_text

    targets = [*map(load_target, specs)] or built_in_targets()
    bare = [target for target in targets if not target.chip]
    blocks = [_details(target.chip, _readiness(target)) for target in targets if target.chip]
    if not specs:
        chips = sorted((*built_in_chips(), *further_chips()), key=lambda chip: chip.name)
        blocks += [
            plain_text.table(CHIP_HEADER, map(chip_row, chips)),
            plain_text.table(BOARD_HEADER, map(board_row, built_in_boards())),
            plain_text.prose(_ABOUT_CHIPS),
        ]
    for _, alike in groupby(bare, lambda t: (t.name, t.description, _memory(t))):
        cores = list(alike)
        rows = [(t.label, t.core.simd, t.core.fpu or "-", _readiness(t)) for t in cores]
        blocks.append(
            [
                *plain_text.prose(cores[0].description or cores[0].name),
                *plain_text.prose(_memory(cores[0]), "  "),
                *(
                    f"  {line}"
                    for line in plain_text.table(("Target", "SIMD", "FPU", "Runs"), rows)
                ),
            ]
        )
    advice = "If you leave out :CORE, you get the first core of that target. " if bare else ""
    advice += "`tmbench doctor` says how to install the tools that a target needs."
    click.echo(plain_text.paragraphs(*blocks, plain_text.prose(advice)), nl=False)


def chip_row(chip: "Chip") -> tuple[str, ...]:
    ram = sum(bank.size or 0 for bank in chip.banks if bank.kind in ("ram", "dtcm"))
    flash = [bank.size or 0 for bank in chip.banks if not bank.writable]
    return (
        chip.name,
        chip.core,
        f"{chip.clock_hz / 1e6:g}",
        f"{ram // 1024:,}",
        f"{sum(flash) // 1024:,}" if all(flash) else "external",
        chip.memory,
        chip.npu.accelerator if chip.npu else "",
    )


def board_row(board: "Chip") -> tuple[str, ...]:
    return chip_row(board)[: len(BOARD_HEADER)]


def _details(chip: "Chip", readiness: str) -> list[str]:
    from tmbench.report import plain_text
    from tmbench.results.words import short_size

    banks = [
        (
            bank.name,
            bank.kind,
            short_size(bank.size) if bank.size else "external",
            _waits(bank, chip.clock_hz),
            ", ".join(f"{cache.name} {short_size(cache.size)}" for cache in chip.caches_of(bank)),
        )
        for bank in chip.banks
    ]
    facts = {"Chip": chip.name, "Core": f"{chip.core} at {chip.clock_hz / 1e6:g} MHz"}
    if chip.npu:
        facts["NPU"] = f"{chip.npu.accelerator} at {chip.npu.clock_hz / 1e6:g} MHz"
    if chip.power_mw:
        facts["Power"] = f"{chip.power_mw:g} mW while it computes"
    facts["Runs"] = readiness
    sources = [f"Source of the {figure}: {source}." for figure, source in chip.sources.items()]
    return [
        *plain_text.prose(chip.description),
        *(line for label, text in facts.items() for line in plain_text.fact(label, text)),
        "",
        *plain_text.table(("Region", "Kind", ">Size", "Wait states", "Caches"), banks),
        *([""] if chip.notes or sources else []),
        *(line for text in (*chip.notes, *sources) for line in plain_text.prose(text)),
    ]


def _waits(bank: "Bank", clock_hz: int) -> str:
    least, most = (round(end, 1) for end in bank.wait_range(clock_hz))
    if not most:
        return "0"
    cycles = f"{most:g}" if least == most else f"{least:g} to {most:g}"
    known = bank.stated_waits(clock_hz)
    return f"{cycles} per {bank.width} bytes" + ("" if known else " (assumed)")


def _memory(target: "Target") -> str:
    from tmbench.results.words import short_size

    regions = ", ".join(
        f"{region.name} {short_size(region.size)}" for region in target.machine.regions
    )
    return regions and f"{'The simulator' if target.simulated else 'It'} has {regions}."


def _readiness(target: "Target") -> str:
    from tmbench.firmware.tools import missing_tools

    if not target.machine.simulators:
        return "flash it yourself"
    ready = [s.name for s in target.machine.simulators if not missing_tools(target, s)]
    return f"ready ({', '.join(ready)})" if ready else "needs tools"
