"""Rewrites the tables in docs/chips.md, and the appendix of their sources, from the chip files."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tmbench.cli.targets import BOARD_HEADER, CHIP_HEADER, board_row, chip_row
from tmbench.hardware.chips import built_in_boards, built_in_chips, further_chips
from tmbench.hardware.settings import built_in

PAGE = Path(__file__).parents[1] / "docs/chips.md"
PAGES = (PAGE, PAGE.parent / "appendix/chip-sources.md")


def page(path: Path) -> str:
    chips = sorted((*built_in_chips(), *further_chips()), key=lambda chip: chip.name)
    parts = {
        "chips": _table(CHIP_HEADER, map(chip_row, chips)),
        "boards": _table(BOARD_HEADER, map(board_row, built_in_boards())),
        "chip_sources": [
            f"- **{chip.description}**"
            + "".join(f"\n  - `{key}`: {source}." for key, source in chip.sources.items())
            for chip in chips
        ],
        "board_sources": [
            f"- **{board['description']}.** {board['sources']['board']}."
            for board in built_in("boards").values()
            if "sources" in board
        ],
        "memory_sources": [
            f"- **`{name}`**: {kind['first_ns'][0]} to {kind['first_ns'][1]} ns, and "
            f"{kind['byte_ns'][0]} to {kind['byte_ns'][1]} ns a byte. {kind['source']}."
            for name, kind in built_in("memories").items()
        ],
    }
    return re.sub(
        r"(<!-- (\w+): written.*?-->).*?(<!-- end -->)",
        lambda found: "\n\n".join([found[1], "\n".join(parts[found[2]]), found[3]]),
        path.read_text(),
        flags=re.DOTALL,
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    lines = [
        [title.removeprefix(">") for title in header],
        ["---:" if title.startswith(">") else "---" for title in header],
        *([f"`{row[0]}`", *row[1:]] for row in rows),
    ]
    return [f"| {' | '.join(line)} |" for line in lines]


if __name__ == "__main__":
    for each in PAGES:
        each.write_text(page(each))
