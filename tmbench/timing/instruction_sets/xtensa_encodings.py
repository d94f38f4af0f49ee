"""Turns Xtensa's machine code into text. Debian's objdump cannot: it knows only the lx106.

An instruction's 24 bits are six fields of four: op2, op1, r, s, t and op0, the highest first.
A narrow one has only the last four.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

from tmbench.base.paths import TARGETS

# Each row has a pattern of those fields, the operands, and the mnemonics. A field is a hexadecimal
# digit or a dot for any. The mnemonics belong to the values from 0 up of the field marked "*", and
# "-" stands for a value that has none. The first row that matches holds.
_ROWS = (
    ("000000", "", "ill"),
    ("000.*0", "", "- - - - - - - - ret retw"),
    ("000.*0", "a{s}", "- - - - - - - - - - jx - callx0 callx4 callx8 callx12"),
    ("001..0", "a{t}, a{s}", "movsp"),
    ("0020*0", "", "isync rsync esync dsync - - - - excw - - - memw extw - nop"),
    ("003*00", "", "rfe - rfde - rfwo rfwu"),
    ("005*00", "", "syscall simcall"),
    ("006..0", "a{t}, {s}", "rsil"),
    ("40*..0", "a{s}", "ssr ssl ssa8l ssa8b"),
    ("404..0", "{ssai}", "ssai"),
    ("408..0", "{t}", "rotw"),
    ("40*..0", "a{t}, a{s}", "- - - - - - - - - - - - - - nsa nsau"),
    ("60.*.0", "a{r}, a{t}", "neg abs"),
    (
        "*0...0",
        "a{r}, a{s}, a{t}",
        "- and or xor - - - - add addx2 addx4 addx8 sub subx2 subx4 subx8",
    ),
    ("*1...0", "a{r}, a{s}, {slli}", "slli slli"),
    ("*1...0", "a{r}, a{t}, {srai}", "- - srai srai srli"),
    ("61...0", "a{t}, {special}", "xsr"),
    ("*1...0", "a{r}, a{t}", "- - - - - - - - - srl - sra"),
    ("a1...0", "a{r}, a{s}", "sll"),
    ("*1...0", "a{r}, a{s}, a{t}", "- - - - - - - - src - - - mul16u mul16s"),
    ("*2...0", "b{r}, b{s}, b{t}", "andb andbc orb orbc xorb"),
    ("*2...0", "a{r}, a{s}, a{t}", "- - - - - - saltu salt mull - muluh mulsh quou quos remu rems"),
    ("*3...0", "a{t}, {special}", "rsr wsr"),
    ("*3...0", "a{r}, a{s}, {sign_bit}", "- - sext clamps"),
    ("*3...0", "a{r}, a{s}, a{t}", "- - - - min max minu maxu moveqz movnez movltz movgez"),
    ("*3...0", "a{r}, a{s}, b{t}", "- - - - - - - - - - - - movf movt"),
    (".*...0", "a{r}, a{t}, {extui}, {width}", "- - - - extui extui"),
    ("*8...0", "f{r}, a{s}, a{t}", "lsx lsxp - - ssx ssxp"),
    ("*9...0", "a{t}, a{s}, {spill}", "l32e - - - s32e"),
    ("*a...0", "f{r}, f{s}, f{t}", "add.s sub.s mul.s - madd.s msub.s maddn.s divn.s"),
    ("*a...0", "a{r}, f{s}, {t}", "- - - - - - - - round.s trunc.s floor.s ceil.s - - utrunc.s"),
    ("*a...0", "f{r}, a{s}, {t}", "- - - - - - - - - - - - float.s ufloat.s"),
    ("fa..30", "f{r}, {s}", "const.s"),
    ("fa..40", "a{r}, f{s}", "rfr"),
    ("fa..50", "f{r}, a{s}", "wfr"),
    (
        "fa..*0",
        "f{r}, f{s}",
        "mov.s abs.s - - - - neg.s div0.s recip0.s sqrt0.s rsqrt0.s nexp01.s mksadj.s mkdadj.s "
        "addexp.s addexpm.s",
    ),
    ("*b...0", "b{r}, f{s}, f{t}", "- un.s oeq.s ueq.s olt.s ult.s ole.s ule.s"),
    ("*b...0", "f{r}, f{s}, a{t}", "- - - - - - - - moveqz.s movnez.s movltz.s movgez.s"),
    ("*b...0", "f{r}, f{s}, b{t}", "- - - - - - - - - - - - movf.s movt.s"),
    (".....1", "a{t}", "l32r"),
    ("..*..2", "a{t}, a{s}, {bytes}", "l8ui - - - s8i"),
    ("..*..2", "a{t}, a{s}, {halves}", "- l16ui - - - s16i - - - l16si"),
    ("..*..2", "a{t}, a{s}, {words}", "- - l32i - - - s32i - - - - l32ai - - s32c1i s32ri"),
    ("..a..2", "a{t}, {movi}", "movi"),
    ("..c..2", "a{t}, a{s}, {addi}", "addi"),
    ("..d..2", "a{t}, a{s}, {addmi}", "addmi"),
    ("..*..3", "f{t}, a{s}, {words}", "lsi - - - ssi - - - lsip - - - ssip"),
    ("....*5", "{call}", "call0 call4 call8 call12 " * 4),
    ("....*6", "{jump}", "j - - - " * 4),
    ("....*6", "a{s}, {far}", "- beqz - - - bnez - - - bltz - - - bgez"),
    ("....*6", "a{s}, {compared}, {near}", "- - beqi - - - bnei - - - blti - - - bgei"),
    ("....*6", "a{s}, {unsigned}, {near}", "- - - - - - - - - - - bltui - - - bgeui"),
    ("....36", "a{s}, {frame}", "entry"),
    ("..*.76", "b{s}, {near}", "bf bt"),
    ("..*.76", "a{s}, {loop}", "- - - - - - - - loop loopnez loopgtz"),
    ("..*..7", "a{s}, {bit}, {near}", "- - - - - - bbci bbci - - - - - - bbsi bbsi"),
    ("..*..7", "a{s}, a{t}, {near}", "bnone beq blt bltu ball bbc - - bany bne bge bgeu bnall bbs"),
    (".....*", "a{t}, a{s}, {few_words}", "- - - - - - - - l32i.n s32i.n"),
    (".....a", "a{r}, a{s}, a{t}", "add.n"),
    (".....b", "a{r}, a{s}, {step}", "addi.n"),
    ("....*c", "a{s}, {small}", "movi.n " * 8),
    ("....*c", "a{s}, {ahead}", "- " * 8 + "beqz.n " * 4 + "bnez.n " * 4),
    ("..0..d", "a{t}, a{s}", "mov.n"),
    ("..f0*d", "", "ret.n retw.n - nop.n - - ill.n"),
)
_COMPARED = (-1, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 32, 64, 128, 256)
_TARGET = re.compile("{(near|far|jump|loop|ahead)}")  # operands that count from the instruction
_SIZES = (3,) * 8 + (2,) * 6 + (3, 4)  # by op0


@cache
def vector_instructions() -> dict[str, str]:
    """Maps each vector instruction to its kinds of operands, with a letter for each operand.

    vector_list.h explains the letters.
    """
    listed = (TARGETS / "ports/xtensa_esp32/vector_list.h").read_text(encoding="utf-8")
    rows = re.findall(r'^TMBENCH_VECTOR\(.*"(.*)", "(.*)"\)$', listed, re.MULTILINE)
    return {mnemonic: kinds.replace(",", "") for mnemonic, kinds in rows}


def disassemble(code: bytes) -> Iterator[tuple[int, int, str]]:
    """Yields each instruction's offset, size and text. A branch's target is an offset too."""
    offset = 0
    while offset < len(code):
        size = _SIZES[code[offset] % 16]
        bits = int.from_bytes(code[offset : offset + size], "little")
        is_relative = _TARGET.search(_look_up(bits)[1])
        yield offset, size, _text(bits, offset if is_relative else 0)
        offset += size


@lru_cache(maxsize=1 << 14)  # unrolled code repeats itself
def _text(bits: int, offset: int) -> str:
    mnemonic, operands = _look_up(bits)
    return f"{mnemonic} {operands.format_map(_fields(bits, offset))}".strip()


@cache
def _look_up(bits: int) -> tuple[str, str]:
    digits, vectors = f"{bits:06x}", list(vector_instructions().items())
    if bits % 16 >= 14 and (number := bits >> 4 & 255) < len(vectors):
        mnemonic, kinds = vectors[number]
        fields = (_vector_operand(kind, bits >> 12 + 4 * at & 15) for at, kind in enumerate(kinds))
        return mnemonic, ", ".join(fields)
    for pattern, operands, mnemonics in _ROWS:
        if _matcher(pattern)(digits[-6:]):
            names = mnemonics.split()
            index = int(digits[pattern.index("*")], 16) if "*" in pattern else 0
            if index < len(names) and names[index] != "-":
                return names[index], operands
    return f".0x{digits}", ""


@cache
def _matcher(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern.replace("*", ".")).fullmatch


def _vector_operand(kind: str, field: int) -> str:
    if kind in "in":
        return str(16 * _signed(field, 4) if kind == "i" else field)
    return f"{'q' if kind in 'qQB' else 'a'}{field}"


def _signed(value: int, bits: int) -> int:
    return value - (value >> (bits - 1) << bits)


def _fields(bits: int, offset: int) -> dict[str, int | str]:
    t, s, r, op1, op2 = (bits >> shift & 15 for shift in range(4, 24, 4))
    byte, small = bits >> 16, t % 8 * 16 + r
    targets = {
        "near": 4 + _signed(byte, 8),
        "far": 4 + _signed(bits >> 12, 12),
        "jump": 4 + _signed(bits >> 6, 18),
        "loop": 4 + byte,
        "ahead": 4 + t % 4 * 16 + r,
    }
    return {
        **{name: hex((offset + distance) % 2**32) for name, distance in targets.items()},
        # A call counts words from its own address, which is not known here.
        "call": f"{_signed(bits >> 6, 18) + 1:+} words",
        **{"r": r, "s": s, "t": t, "bytes": byte, "halves": 2 * byte, "words": 4 * byte},
        **{"few_words": 4 * r, "spill": 4 * r - 64, "frame": 8 * (bits >> 12)},
        **{"addi": _signed(byte, 8), "addmi": 256 * _signed(byte, 8), "step": t or -1},
        **{"movi": _signed(s << 8 | byte, 12), "small": small - 128 * (small >= 96)},
        **{"slli": 32 - (op2 % 2 * 16 + t), "srai": op2 % 2 * 16 + s, "ssai": t % 2 * 16 + s},
        **{"extui": op1 % 2 * 16 + s, "width": op2 + 1, "sign_bit": t + 7, "bit": r % 2 * 16 + t},
        "special": bits >> 8 & 255,
        "compared": _COMPARED[r],
        "unsigned": (32768, 65536, *_COMPARED[2:])[r],
    }
