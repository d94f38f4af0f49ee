"""Decodes Xtensa code, with the options of the ESP32 and the ESP32-S3 except MAC16.

Of the ESP32-S3's vector instructions, it knows those that the kernels use.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from tmbench.timing.instruction_sets.xtensa_encodings import disassemble, vector_instructions
from tmbench.timing.instructions import Encoding, Instruction, InstructionSet, Kind, Registers

# By the mnemonic without ".n", which marks the narrow form. The first that matches holds.
_KINDS: dict[Kind, str] = {
    "vector load": r"ee\.v?ld.*|ee\..*\.ld\..*",
    "vector store": r"ee\.v?st.*",
    "vector": r"(ee|[rw]ur)\..*",
    "float move": r"[rw]fr|(mov\w*|abs|neg|const)\.s",
    "float": r"\w+\.s",
    "alu": r"(add|sub)(x[248])?|addm?i|(and|x?or)(bc?)?|m(in|ax)u?|mov\w*|"
    "neg|abs|saltu?|nsau?|entry",
    "shift": "s(ll|rl|ra)i?|src|ss([lr]|ai|a8[lb])",
    "extend": "sext|extui|clamps",
    "multiply": r"mul\w+",
    "divide": "(quo|rem)[su]",
    "load": r"l\d+\w+|ls[ix]p?",
    "store": r"s\d+\w+|ss[ix]p?",
    "branch": r"b\w+|jx?|callx?\d+|retw?|rf(e|de|wo|wu)",
    "loop start": r"loop\w*",
    "nop": "nop",
    "system": "[rwx]sr|[ired]sync|memw|extw|excw|rsil|rotw",
}
_REGISTER = re.compile(r"\b[abf]\d+\b")
_WRITES_NONE = re.compile("ss([lr]|ai|a8[lb])|wsr")
_READS_ITS_RESULT = re.compile(r"mov(eqz|nez|ltz|gez|f|t)(\.s)?|(madd|msub|divn|addexp|mkdadj).*")

# The lx106's compiler calls these where Espressif's uses a few instructions. Each has the cycles
# that those take beyond the four or so of the call and its moves. Only the division of floats is a
# call there too, of 28 instructions that mostly wait for each other.
HELPERS = {
    **dict.fromkeys(("__addsf3", "__subsf3", "__mulsf3", "__negsf2", "__unordsf2"), 0),
    **dict.fromkeys(("__eqsf2", "__nesf2", "__ltsf2", "__lesf2", "__gtsf2", "__gesf2"), 0),
    **dict.fromkeys(("__floatsisf", "__floatunsisf", "__fixsfsi", "__fixunssfsi"), 0),
    **dict.fromkeys(("__divsi3", "__udivsi3", "__modsi3", "__umodsi3"), 1),
    **dict.fromkeys(("__umulsidi3", "__muldi3"), 0),
    "__divsf3": 48,
}


def _decode(lines: Iterable[tuple[int, int, str]]) -> Iterator[Instruction]:
    for address, size, text in lines:
        mnemonic, _, operands = text.partition(" ")
        name = mnemonic.removesuffix(".n")
        found = Instruction(address, size, text, name, "", _kind(name))
        found.writes, found.reads, found.addresses = _roles(found, (*_REGISTER.findall(operands),))
        if found.kind.startswith("vector"):
            _add_vector_roles(found, operands.split(", "))
        if name in ("slli", "srai"):
            found.constant = int(operands.rpartition(" ")[2])
        yield found


@cache
def _kind(name: str) -> Kind:
    return next((kind for kind, names in _KINDS.items() if re.fullmatch(names, name)), "unknown")


def _roles(found: Instruction, registers: Registers) -> tuple[Registers, Registers, Registers]:
    """Returns the registers that it writes, those that it reads as data, and its addresses."""
    first, others = registers[:1], registers[1:]
    if found.kind == "load":
        return first, (), others
    if found.kind == "store":
        return (), first, others
    if found.name in ("ret", "retw"):
        return (), ("a0",), ()
    if found.jumps or _WRITES_NONE.fullmatch(found.name):
        return (), registers, ()
    return first, registers if _READS_ITS_RESULT.fullmatch(found.name) else others, ()


def _add_vector_roles(found: Instruction, operands: list[str]) -> None:
    """Fills in the registers that a vector instruction writes and reads.

    A pointer that it advances is ready at once, so that is not listed as written.
    """
    kinds = vector_instructions()[found.name]

    def of(wanted: str) -> Registers:
        return tuple(each for each, kind in zip(operands, kinds, strict=False) if kind in wanted)

    found.writes, found.reads, found.addresses = of("QAB"), of("qaB"), of("p")
    if found.kind == "vector load":  # it leaves the other half of a register as it is
        found.reads = of("qa")
    if accumulator := re.search("accx|qacc", found.name):
        if "mulas" in found.name:
            found.writes += (accumulator[0],)
        elif "zero" not in found.name:
            found.reads += (accumulator[0],)


XTENSA = InstructionSet(
    elf_machine="EM_XTENSA",
    disassembler=disassemble,
    decode=_decode,
    sizes=(Encoding(2, 0xC, 0x8), Encoding(2, 0xE, 0xC), Encoding(4, 0xF, 0xF), Encoding(3, 0, 0)),
    calls=(Encoding(3, 0xF, 0x5), Encoding(3, 0xFFF0CF, 0xC0)),  # CALLn and CALLXn
    empty_loops=(Encoding(3, 0xFFFFFF, 0xFFFF06),),
    helpers=HELPERS,
)
