"""An instruction as the timing rules see it, and the record that describes an instruction set."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal[
    "alu",
    "shift",
    "extend",
    "bits",
    "dsp",
    "multiply",
    "divide",
    "load",
    "store",
    "load pair",
    "store pair",
    "load list",
    "store list",
    "branch",
    "loop start",
    "loop end",
    "it",
    "nop",
    "system",
    "float",
    "float move",
    "vector",
    "vector load",
    "vector store",
    "vector control",
    "unknown",
]
Registers = tuple[str, ...]  # Arm's d and q registers appear as the s registers that they hold


@dataclass(slots=True)
class Instruction:
    address: int
    size: int
    text: str
    name: str  # without its condition, width and data type
    type: str  # such as "s32" or "f64"
    kind: Kind = "unknown"
    writes: Registers = ()
    reads: Registers = ()  # as data; the next three fields hold the other inputs
    addresses: Registers = ()  # the base first
    accumulates: Registers = ()
    shifted: Registers = ()
    updates_base: bool = False
    constant: int | None = None  # an operand, or an address's offset
    sets_flags: bool = False
    target: int | None = None  # of a branch that has it in its code
    helper: str = ""  # the function that it is in, if that is one of the set's `helpers`

    @property
    def inputs(self) -> Registers:
        return self.reads + self.addresses + self.accumulates + self.shifted

    @property
    def jumps(self) -> bool:
        return self.kind in ("branch", "loop end", "loop start") or "pc" in self.writes

    @property
    def words(self) -> int:
        """How many words a load or a store moves."""
        return len(self.writes if "load" in self.kind else self.reads)


class Encoding(NamedTuple):
    """Instructions of `size` bytes whose bits under `mask` equal `value`, read little-endian."""

    size: int
    mask: int
    value: int


@dataclass(frozen=True)
class InstructionSet:
    elf_machine: str
    # From each instruction's address, size and text, in the order of their addresses.
    decode: Callable[[Iterable[tuple[int, int, str]]], Iterator[Instruction]]
    # The counting code knows no opcode, and is given these three.
    sizes: tuple[Encoding, ...]  # the first that matches an instruction's first two bytes holds
    calls: tuple[Encoding, ...]
    empty_loops: tuple[Encoding, ...]  # jumps to themselves, with which firmware often ends
    objdump: str = ""  # the program's usual name
    objdump_options: tuple[str, ...] = ()
    # Without an objdump: each instruction's offset, size and text, from their bytes.
    disassembler: Callable[[bytes], Iterator[tuple[int, int, str]]] | None = None
    # Functions that the compiler here calls where the chip's own compiler would need no call.
    helpers: Collection[str] = ()
