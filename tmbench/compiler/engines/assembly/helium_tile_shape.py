"""What the inner loops of `helium_tile` share: the tile's shape, and some registers."""

from dataclasses import dataclass

from tmbench.compiler.engines.assembly.helium_output import HeliumOutput
from tmbench.compiler.engines.assembly.thumb2 import Frame

SUMS, OUTPUT, TABLE = "r9", "r11", "r12"
STACK = Frame(count=1, table=1, scale=1)  # copied from the header's `Job`

MOST_HELD_STEPS = 2  # three rows of this many vectors leave two registers for the weights


@dataclass(frozen=True)
class Tile:
    output: HeliumOutput
    uniform: bool  # whether all channels have one scale
    rows: int
    channels: int
    lanes: int  # the channels whose sums are in registers together
    unit: int  # the positions in a step, which is one dot product for each row and channel
    offsets: tuple[int, ...]  # where in a row each step reads
    steps_unrolled: bool  # if not, the steps are a loop, and their offsets must rise
    is_hot: bool  # whether it runs so often that longer code pays
    row_step: int
    output_step: int

    @property
    def steps(self) -> int:
        return len(self.offsets)

    @property
    def holds_rows(self) -> bool:
        """Whether the rows are loaded once, and stay in registers for all channels."""
        return self.rows > 1 and self.steps <= MOST_HELD_STEPS

    @property
    def sums_bytes(self) -> int:
        """The bytes of one row's sums, in whole vectors."""
        return -(-self.channels // 4) * 16

    @property
    def middle_row(self) -> int:
        """SUMS points into this row's sums, from where a vector load reaches the other rows'."""
        return (self.rows - 1) // 2


def sums_address(k: Tile, row: int, size: int) -> str:
    """The operand for a row's next `size` bytes of sums. The rows must take their turns in order,
    because the middle one moves the pointer."""
    if row == k.middle_row:
        return f"[{SUMS}], #{size}"
    return f"[{SUMS}, #{k.sums_bytes - size if row > k.middle_row else -k.sums_bytes}]"
