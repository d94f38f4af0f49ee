"""Disassembles with Capstone where there is no GNU objdump, and words each line as objdump does."""

import re
import struct
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

Lines = Iterator[tuple[int, int, str]]  # each instruction's offset, size and text

_CONDITION = "(?:eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
_THUMB_REGISTERS = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12"}
# A pattern for the whole of Capstone's line, and objdump's line. They are applied in this order.
_THUMB = (
    (r"(\w+)hs((?:\.\w+)* .*)", r"\1cs\2"),
    (r"(\w+)lo((?:\.\w+)* .*)", r"\1cc\2"),
    (rf"(ldm|stm)({_CONDITION}(?:\.w)? .*)", r"\1ia\2"),
    (rf"pop({_CONDITION})\.w (.*)", r"ldmia\1.w sp!, \2"),
    (rf"push({_CONDITION})\.w (.*)", r"stmdb\1 sp!, \2"),
    (r"(lsl|lsr|asr|ror)(\w*)\.w (\w+, \w+), (#\d+)", r"mov\2.w \3, \1 \4"),
    (r"rrx(\w*) (.*)", r"mov\1.w \2, rrx"),
    (r"adr(\w*) (\w+), (#\d+)", r"add\1 \2, pc, \3"),
    (r"adr(\w*)\.w (\w+), (#\d+)", r"addw\1 \2, pc, \3"),
    (r"adr(\w*)\.w (\w+), #-(\d+)", r"subw\1 \2, pc, #\3"),
    (r"mov r8, r8", "nop"),
)
_SHORT_THUMB = (
    (r"rsb(\w*) (\w+, \w+), #0", r"neg\1 \2"),
    (r"(mul\w* \w+, \w+), \w+", r"\1"),
    (r"(add\w* (\w+), sp), \2", r"\1"),
)
_THUMB_JUMP = re.compile(rf"((?:bl?{_CONDITION}(?:\.w)?|cbn?z \w+,) )#(\d+)")

# Capstone prints the assembler's shorthands, and the rules want what they stand for.
_RISCV = (
    (r"nop", "addi zero, zero, 0"),
    (r"c\.nop", "c.addi zero, 0"),
    (r"mv (.*)", r"addi \1, 0"),
    (r"not (.*)", r"xori \1, -1"),
    (r"neg (\w+), (\w+)", r"sub \1, zero, \2"),
    (r"seqz (.*)", r"sltiu \1, 1"),
    (r"snez (\w+), (\w+)", r"sltu \1, zero, \2"),
    (r"sltz (.*)", r"slt \1, zero"),
    (r"sgtz (\w+), (\w+)", r"slt \1, zero, \2"),
    (r"(beq|bne|bge|blt)z (\w+), (.*)", r"\1 \2, zero, \3"),
    (r"blez (.*)", r"bge zero, \1"),
    (r"bgtz (.*)", r"blt zero, \1"),
    (r"jal ([^,]*)", r"jal ra, \1"),
    (r"j (.*)", r"jal zero, \1"),
    (r"jalr (\w+), (\w+), (.*)", r"jalr \1, \3(\2)"),
    (r"jalr (\w+)", r"jalr ra, 0(\1)"),
    (r"jr (\w+)", r"jalr zero, 0(\1)"),
    (r"ret", "jalr zero, 0(ra)"),
    (r"fmv\.s (\w+), (\w+)", r"fsgnj.s \1, \2, \2"),
    (r"fneg\.s (\w+), (\w+)", r"fsgnjn.s \1, \2, \2"),
    (r"fabs\.s (\w+), (\w+)", r"fsgnjx.s \1, \2, \2"),
    (r"csrr (.*)", r"csrrs \1, zero"),
    (r"csr([wsc]i?) (.*)", r"csrr\1 zero, \2"),
    (r"(?:rd|fr)((?:cycle|time|instret)h?|csr|rm|flags) (\w+)", r"csrrs \2, \1, zero"),
    (r"fs(csr|rm|flags)(i?) (\w+)", r"csrrw\2 zero, \1, \3"),
    (r"fs(csr|rm|flags)(i?) (\w+), (\w+)", r"csrrw\2 \3, \1, \4"),
)
_RISCV_JUMP = re.compile(r"((?:c\.)?(?:j|jal|b\w+) (?:\w+, )*)(-?\w+)")


def thumb(code: bytes) -> Lines:
    """Disassembles Thumb up to Armv8.0-M. Capstone misreads the instructions of Armv8.1-M."""
    import capstone

    mode = capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS | capstone.CS_MODE_V8
    for offset, size, text in _lines(capstone.Cs(capstone.CS_ARCH_ARM, mode), code, _thumb_text):
        if jump := _THUMB_JUMP.fullmatch(text):
            text = f"{jump[1]}{int(jump[2]):#x}"
        yield offset, size, text.replace(" ", "\t", 1)


def riscv(code: bytes) -> Lines:
    import capstone

    mode = capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC
    for offset, size, text in _lines(capstone.Cs(capstone.CS_ARCH_RISCV, mode), code, _riscv_text):
        if jump := _RISCV_JUMP.fullmatch(text):  # Capstone prints the distance
            text = f"{jump[1]}{(offset + int(jump[2], 0)) % (1 << 32):#x}"
        yield offset, size, text.replace(" ", "\t", 1)


def _lines(decoder: Any, code: bytes, worded: Callable[[str, int], str]) -> Lines:
    """Yields each instruction's line, and stops at one that Capstone does not know."""
    for offset, size, mnemonic, operands in decoder.disasm_lite(code, 0):
        yield offset, size, worded(f"{mnemonic} {operands}".strip(), size)


@lru_cache(maxsize=1 << 14)  # unrolled code repeats itself
def _thumb_text(text: str, size: int) -> str:
    text = re.sub(r"\b(sb|sl|fp|ip)\b", lambda name: _THUMB_REGISTERS[name[0]], text)
    text = re.sub(r"#(-?0x[0-9a-f]+)", lambda number: f"#{int(number[1], 16)}", text)
    if "[" not in text and not text.startswith(("v", "adr")):  # only an offset has a sign
        text = re.sub(r"#(-\d+)", lambda number: f"#{int(number[1]) % (1 << 32)}", text)
    if text.startswith("vmov"):
        text = re.sub(r"#(-?\d\.\d+e.\d+)", _encoded_float, text)
    return _reworded(text, _THUMB + _SHORT_THUMB if size == 2 else _THUMB)


def _encoded_float(number: re.Match[str]) -> str:
    """Rewrites a float constant as the eight bits that encode it, which is what objdump prints."""
    (bits,) = struct.unpack("I", struct.pack("f", float(number[1])))
    return f"#{bits >> 31 << 7 | bits >> 19 & 0x7F}"


@lru_cache(maxsize=1 << 14)
def _riscv_text(text: str, _: int) -> str:
    return _reworded(text, _RISCV)


def _reworded(text: str, wordings: tuple[tuple[str, str], ...]) -> str:
    for pattern, wording in wordings:
        if found := re.fullmatch(pattern, text):
            text = found.expand(wording)
    return text
