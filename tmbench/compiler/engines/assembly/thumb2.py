"""Pieces that all kernels in Thumb-2 use."""

from collections.abc import Iterable, Iterator

from tmbench.compiler.engines.assembly import code
from tmbench.compiler.engines.assembly.code import Code
from tmbench.compiler.lowering import Assembly

ALIGN = ".balign 4"  # a 32-bit instruction that straddles two words is slower to fetch
FARTHEST = 4095  # bytes from its register that a load or a store can reach


class Frame(code.Frame):
    def __call__(self, name: str, word: int = 0) -> str:
        """The address of a slot, as an operand."""
        return f"[sp, #{self.offset(name, word)}]"


def function(argument_count: int, body: Code, vectors: int = 0) -> Assembly:
    """It takes its arguments from r0 on, and may use every core register and that many vector
    registers. It saves r4 to r11 itself, so it builds with or without a frame pointer."""
    low = ("r0", "r1", "r2", "r3")
    clobbers = (*low[argument_count:], "r12", *(f"q{n}" for n in range(vectors)), "cc")
    whole = "push {r4-r11, lr}", body, "pop {r4-r11, lr}"
    return code.function(low[:argument_count], clobbers, whole)


def listed(registers: Iterable[str]) -> str:
    """The registers as a list in the form that LDM and STM take."""
    return f"{{{', '.join(registers)}}}"


def set_to(register: str, value: int) -> Iterator[Code]:
    yield f"movw {register}, #{value & 0xFFFF}"
    if high := value >> 16 & 0xFFFF:
        yield f"movt {register}, #{high}"


def advance(register: str, distance: int) -> Iterator[Code]:
    """Adds a constant of any size, in parts that each fit an instruction. It keeps the flags."""
    for mask in (0xFFF, 0xFF000, 0xFF00000, 0x70000000):
        if part := abs(distance) & mask:
            yield f"{'sub' if distance < 0 else 'add'} {register}, {register}, #{part}"


def point(register: str, base: str, distance: int) -> Code:
    """Sets a register to another plus a constant of any size."""
    if 0 < distance <= FARTHEST:
        return f"add {register}, {base}, #{distance}"
    return f"mov {register}, {base}", advance(register, distance)
