"""32-bit RISC-V, with the M, A, F and C extensions."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from tmbench.timing.instruction_sets import capstone_text
from tmbench.timing.instructions import Encoding, Instruction, InstructionSet, Kind, Registers

# By the name without "c.", which marks the compressed form, and without a type such as ".s".
_KINDS: dict[Kind, str] = {
    "alu": "(add|and|or|xor|slt)i?|slti?u|sub|lui|auipc|li|mv|addi16sp|addi4spn",
    "shift": "(sll|srl|sra)i?",
    "multiply": "mul|mulh(s?u)?",
    "divide": "(div|rem)u?",
    "load": "l[bh]u?|f?lw(sp)?",
    "store": "s[bh]|f?sw(sp)?",
    "branch": "b(eq|ne)z?|b(lt|ge)u?|j|jr|jalr?",
    "nop": "nop",
    "system": "csrr[wsc]i?|fence",
    "float": "f(add|sub|mul|div|sqrt|n?madd|n?msub|cvt|min|max|eq|lt|le)",
    "float move": "f(mv|sgnj[nx]?|class)",
}
# objdump prints the ABI's names. A hexadecimal number may look like one, but has "0x" before it.
_REGISTER = re.compile(r"\b(zero|ra|[sgt]p|f?[ast]\d+)\b")
_ONLY_WRITE_THE_FIRST = ("li", "lui", "mv", "addi4spn")  # of the compressed forms


def _decode(lines: Iterable[tuple[int, int, str]]) -> Iterator[Instruction]:
    for address, size, line in lines:
        mnemonic, _, operands = line.partition("#")[0].strip().partition("\t")
        name, data_type, kind = _named(mnemonic)
        found = Instruction(address, size, f"{mnemonic} {operands}".strip(), name, data_type, kind)
        registers = tuple(_REGISTER.findall(operands))
        found.writes, found.reads, found.addresses = _roles(found, registers)
        yield found


@cache
def _named(mnemonic: str) -> tuple[str, str, Kind]:
    name, _, data_type = mnemonic.removeprefix("c.").partition(".")
    kinds = (kind for kind, names in _KINDS.items() if re.fullmatch(names, name))
    return name, data_type, "unknown" if "d" in data_type else next(kinds, "unknown")


def _roles(found: Instruction, registers: Registers) -> tuple[Registers, Registers, Registers]:
    """Returns the registers that it writes, those that it reads as data, and its addresses."""
    first, others = registers[:1], registers[1:]
    written = () if first == ("zero",) else first
    compressed = found.size == 2
    if found.kind == "load":
        return written, (), others
    if found.kind == "store":
        return (), first, others
    if found.name in ("j", "jr", "jal", "jalr"):
        if compressed:
            return ("ra",) if found.name.startswith("jal") else (), (), registers
        return written, (), others
    if found.kind == "branch":
        return (), registers, ()
    reads_first = compressed and found.name not in _ONLY_WRITE_THE_FIRST
    return written, registers if reads_first else others, ()


RISCV = InstructionSet(
    elf_machine="EM_RISCV",
    objdump="riscv64-unknown-elf-objdump",
    objdump_options=("-mriscv:rv32", "-Mno-aliases"),  # the aliases differ between versions
    disassembler=capstone_text.riscv,
    decode=_decode,
    sizes=(Encoding(4, 3, 3), Encoding(2, 0, 0)),
    calls=(
        Encoding(4, 0xDFF, 0x0EF),  # JAL that links in ra, or in t0 as -msave-restore does
        Encoding(4, 0x7DFF, 0x00E7),  # JALR, likewise
        Encoding(2, 0xE003, 0x2001),  # C.JAL
        Encoding(2, 0xF07F, 0x9002),  # C.JALR
    ),
    empty_loops=(Encoding(4, 0xFFFFFFFF, 0x6F), Encoding(2, 0xFFFF, 0xA001)),
)
