"""Thumb, as a Cortex-M runs it. Of the common decoders, only objdump knows Helium."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

from tmbench.timing.instruction_sets import capstone_text
from tmbench.timing.instructions import (
    Encoding,
    Instruction,
    InstructionSet,
    Kind,
    Registers,
)

_LANES = "(add8|add16|sub8|sub16|asx|sax)"
_SCALAR: dict[Kind, str] = {
    "alu": "(add|adc|sub|sbc|rsb|neg|and|orr|orn|eor|bic|mov|mvn)s?|addw|subw|movw|movt|adr|cmp|cmn"
    "|tst|teq|csel|csinc|csinv|csneg|cset|csetm|cinc|cinv|cneg",
    "shift": "(lsl|lsr|asr|ror|rrx)s?",
    "extend": "[su]xt(b|h|b16)",
    "bits": "[su]bfx|bfi|bfc|clz|rbit|rev|rev16|revsh|sel",
    "dsp": f"(s|u|q|uq|sh|uh){_LANES}|qd?(add|sub)|[su]sat(16)?|[su]xta(b|h|b16)"
    "|pkhbt|pkhtb|usada?8|(lsl|lsr|asr)l|(sqrshr|sqshl|srshr|uqrshl|uqshl|urshr)l?",
    "multiply": "muls?|ml[as]|[su](mull|mlal)|umaal|sm(ul|la|lal)[bt][bt]|sm(ul|la)w[bt]"
    "|sm(ua|us|la|ls|lal|lsl)dx?|smm(ul|la|ls)r?",
    "divide": "[su]div",
    "load": "ldr(s?[bh])?t?|(ldrex|lda|ldaex)[bh]?|vldr",
    "store": "str[bh]?t?|(strex|stl|stlex)[bh]?|vstr",
    "load pair": "ldrd",
    "store pair": "strd",
    "load list": "v?(ldm(ia|db)?|pop)",
    "store list": "v?(stm(ia|db)?|push)",
    "branch": "b(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?|bl|blx|bx|cbn?z|tb[bh]",
    "loop start": "[dw]ls(tp)?|lctp",
    "loop end": "le(tp)?",
    "it": "it[te]*",
    "nop": "nop|yield|pl[di]w?|csdb|bti",
    "system": "mrs|msr|cpsi[de]|[di][ms]b|clrex",
    "float": "v(add|sub|n?mul|n?ml[as]|fn?m[as]|div|sqrt|cvt[anpmrbt]?|rint[anpmrxz]|m(ax|in)nm)",
    "float move": "v(mov|movx|ins|abs|neg|cmpe?|mrs|msr|sel(eq|ge|gt|vs))",
    "vector control": "vpst[te]*|vpnot|vctp",
}
_VECTOR: dict[Kind, str] = {
    "vector load": "vldr[bhwd]|vld[24][0-3]",
    "vector store": "vstr[bhwd]|vst[24][0-3]",
    "vector": r"v\w+",
}

_COMMENT = re.compile(r"\s*[@;].*")
_VECTOR_REGISTER = re.compile(r"\bq\d")
_REGISTER = re.compile(r"(?<![\w#])(r\d+|sp|lr|pc|[sdq]\d+)\b")
_RANGE = re.compile(r"([rsd])(\d+)-[rsd](\d+)")
_SHIFTED = re.compile(r"(\w+), (?:lsl|lsr|asr|ror|rrx)\b")
_SHIFT = re.compile(r", (lsl|lsr|asr|ror|rrx)( #\d+)?")
_CONSTANT = re.compile(r"#(-?\d+)")
_COMPARES = re.compile("cmp|cmn|tst|teq|vcmpe?|vpt[te]*|vmsr|msr|vctp").fullmatch
_UPDATES = re.compile(  # the first operand is read as well as written
    r"movt|bf[ic]|[su]q?r?sh[lr]l?|(lsl|lsr|asr)l|v(sli|sri|shlc|ins|q?movu?n[bt]|q?r?shru?n[bt])"
    r"|vm(ax|in)(nm)?a?v"
).fullmatch
_ADDS_TO_RESULT = re.compile(
    r"[su]mlal\w*|smlsldx?|umaal|v(n?ml[as]|mlas|fn?m[as]|fmas|cmla|qr?dmlas?h|abav|addl?va"
    r"|r?ml[as]l?d?a?vh?ax?)"
).fullmatch
_TWO_RESULTS = re.compile(
    r"[su](mull|mlal)\w*|smlsldx?|umaal|ldrd|(lsl|lsr|asr)l|[su]q?r?sh[lr]l|vaddlva?"
    r"|vr?ml[as]l\w+|v[id]w?dup"
).fullmatch
_SHORT_FORMS = re.compile(  # with two operands, the first is read too
    "(add|adc|sub|sbc|and|orr|eor|bic|lsl|lsr|asr|ror|mul)s?|vq?r?shl|vorr|vbic"
).fullmatch
_SETS_FLAGS = re.compile(
    "(add|adc|sub|sbc|rsb|neg|and|orr|orn|eor|bic|mov|mvn|lsl|lsr|asr|ror|rrx|mul)s"
    "|cmp|cmn|tst|teq|vmrs"
).fullmatch
_CONDITIONS = (
    "eq",
    "ne",
    "cs",
    "cc",
    "mi",
    "pl",
    "vs",
    "vc",
    "hi",
    "ls",
    "ge",
    "lt",
    "gt",
    "le",
    "al",
)


def _decode(lines: Iterable[tuple[int, int, str]]) -> Iterator[Instruction]:
    """Decodes lines of an address, a size and a text. They must be in the order of addresses."""
    suffix = left = 0  # IT adds two letters to the names in its block, and VPT one
    for address, size, text in lines:
        found = Instruction(address, size, *_meaning(text, suffix if left else 0))
        left = max(left - 1, 0)
        if found.name.startswith(("it", "vpt", "vpst")):
            suffix, left = 2 if found.kind == "it" else 1, len(found.name) - found.name.index("t")
        yield found


@lru_cache(maxsize=1 << 14)  # unrolled code repeats itself
def _meaning(text: str, suffix: int) -> tuple[Any, ...]:
    """Returns those fields of an Instruction that follow its address and size."""
    mnemonic, _, operands = text.partition("\t")
    operands = _COMMENT.sub("", operands)
    named = _named(mnemonic, suffix, bool(_VECTOR_REGISTER.search(operands)))
    found = Instruction(0, 0, f"{mnemonic} {operands}".strip(), *named)
    if "load" in found.kind or "store" in found.kind:
        _read_transfer(found, operands)
    else:
        _read_operation(found, operands)
    return _FIELDS(found)


_FIELDS = attrgetter(*(field.name for field in fields(Instruction)[2:]))


@cache
def _named(mnemonic: str, suffix: int, vector: bool) -> tuple[str, str, Kind]:
    name, _, data_type = mnemonic.removesuffix(".w").removesuffix(".n").partition(".")
    if suffix and name.endswith(_CONDITIONS if suffix == 2 else ("t", "e")):
        name = name[:-suffix]
    table = _VECTOR if vector else _SCALAR
    kinds = (kind for kind, names in table.items() if re.fullmatch(names, name))
    return name, data_type, next(kinds, "unknown")


@lru_cache(maxsize=1 << 12)
def _registers(text: str) -> Registers:
    def listed(span: re.Match[str]) -> str:
        return " ".join(f"{span[1]}{n}" for n in range(int(span[2]), int(span[3]) + 1))

    found: list[str] = []
    for name in _REGISTER.findall(_RANGE.sub(listed, text)):
        if width := {"d": 2, "q": 4}.get(name[0]):
            found += (f"s{int(name[1:]) * width + part}" for part in range(width))
        else:
            found.append(name)
    return tuple(found)


def _constant(text: str) -> int | None:
    found = _CONSTANT.search(text)
    return int(found[1]) if found else None


def _read_transfer(found: Instruction, operands: str) -> None:
    if found.kind.endswith("list"):
        base, _, data = operands.partition("{")
        found.addresses = _registers(base) or ("sp",)
        found.updates_base = "!" in base or not base
    else:
        data, _, address = operands.partition("[")
        inside, _, after = address.partition("]")
        found.addresses = _registers(inside)
        found.updates_base = bool(after)
        found.constant = None if len(found.addresses) > 1 else _constant(inside) or 0
    registers = _registers(data) or ("special",)
    if found.kind.endswith("pair") and len(registers) == 1:  # objdump may leave out the second
        registers += (f"r{int(registers[0][1:]) + 1}",)
    if "load" in found.kind:
        found.writes = registers
    else:
        found.reads = registers


def _read_operation(found: Instruction, operands: str) -> None:
    name = found.name
    found.sets_flags = bool(_SETS_FLAGS(name))
    shifted = _SHIFTED.search(operands)
    if shifted and name in ("mov", "movs"):
        found.kind = "shift"
    elif shifted and found.kind == "alu":
        found.shifted = _registers(shifted[1])
        operands = operands[: shifted.start()]
    operands = _SHIFT.sub("", operands) if shifted else operands
    found.constant = _constant(operands)
    parts = [_registers(part) for part in operands.split(",")]
    results = 2 if _TWO_RESULTS(name) else 1
    if _COMPARES(name) or found.kind in ("branch", "nop", "it"):
        results = 0
    elif name == "vmov" and len(parts) > 2 and (len(parts) == 4 or len(parts[0]) == 1):
        results = 2
    found.writes, found.reads = sum(parts[:results], ()), sum(parts[results:], ())
    if _ADDS_TO_RESULT(name):
        found.accumulates = found.writes
    elif _UPDATES(name) or (len(parts) == 2 and not shifted and _SHORT_FORMS(name)):
        found.reads += found.writes
    elif len(parts) == 4 and (found.kind == "multiply" or name == "usada8") and results == 1:
        found.reads, found.accumulates = found.reads[:-1], found.reads[-1:]
    elif name[1:4] == "xta":
        found.accumulates, found.reads = found.reads[:1], found.reads[1:]


THUMB = InstructionSet(
    elf_machine="EM_ARM",
    objdump="arm-none-eabi-objdump",
    objdump_options=("-marmv8.1-m.main", "-Mforce-thumb,reg-names-std"),
    disassembler=capstone_text.thumb,
    decode=_decode,
    sizes=(Encoding(4, 0xF000, 0xF000), Encoding(4, 0xF800, 0xE800), Encoding(2, 0, 0)),
    calls=(Encoding(4, 0xD000F800, 0xD000F000), Encoding(2, 0xFF87, 0x4780)),  # BL and BLX
    empty_loops=(Encoding(2, 0xFFFF, 0xE7FE),),
)
