"""Prints assembly that the compiler wrote, as a member of a kernel's struct of parameters."""

from tmbench.compiler.lowering import Assembly


def assembly_member(name: str, code: Assembly, in_ram: str | None = None) -> str:
    """Writes a function that holds one asm statement and takes a pointer in each argument register.

    With `in_ram`, the statement only calls the code, which lies in RAM under that symbol.
    """
    text = [f'"{line}\\n"' for line in code.lines]
    changed = code.clobbers
    if in_ram:
        text = _called_in_ram(in_ram, text)
        # The linker reaches far-away code through r12.
        changed = tuple(dict.fromkeys((*changed, "r12", "lr")))
    parameters = ", ".join(f"const void* for_{register}" for register in code.arguments)
    operands = ", ".join(f'"+r"({register})' for register in code.arguments)
    clobbers = ", ".join(f'"{register}"' for register in (*changed, "memory"))
    lines = [
        f"static TMBENCH_INLINE void {name}({parameters}) {{",
        *(f'  register const void* {r} asm("{r}") = for_{r};' for r in code.arguments),
        "  asm volatile(",
        *(f"      {line}" for line in text),
        f"      : {operands} : : {clobbers});",
        "}",
    ]
    return "\n  ".join(lines)


def _called_in_ram(symbol: str, body: list[str]) -> list[str]:
    """Wraps Thumb code so that it lies in RAM and is called there.

    GCC ignores the section of a template's function, so the assembler is told the section. The
    statement may be inlined several times, and only the first copy defines the function.
    """

    def quoted(*lines: str) -> list[str]:
        return [f'"{line}\\n"' for line in lines]

    return [
        *quoted(f".ifndef {symbol}"),
        '".pushsection " TMBENCH_RAM_CODE "\\n"',
        *quoted(".balign 4", f".type {symbol}, %%function", ".thumb_func", f"{symbol}:"),
        *quoted("  push {r4, lr}"),  # two, which keeps the stack's alignment
        *body,
        *quoted("  pop {r4, pc}"),
        *quoted(f".size {symbol}, . - {symbol}", ".popsection", ".endif", f"bl {symbol}"),
    ]
