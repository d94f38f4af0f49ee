"""Prints docs/appendix/operators.md from the table of operators. `make docs` saves it."""

from tmbench.compiler import ops
from tmbench.compiler.frontend import control

HEAD = """\
# Operators

These are the operators that the built-in runtime can run, with the types that the main input of
each may have. An int16 layer takes int8 weights. To check a whole model against this list, run
`tmbench analyze MODEL`. `make docs` writes this page from the code.

Integer results equal TFLM's bit for bit. So the kernels follow TFLM's arithmetic, down to each
rounding. That arithmetic was designed by the authors of TFLM and gemmlowp, and for the FFT by the
author of KISS FFT. The code is tmbench's own.

Float results may differ from TFLM's in their last bits. EXP, ELU, LOGISTIC, TANH, SOFTMAX and LSTM
use tmbench's own exponential function, and vector code adds in another order.

The names that are not all in capitals are TFLM's custom operators, and so is CIRCULAR_BUFFER. The
operator TFLM_DECODE, which [compressed models](../memory.md#compressed-models) use, runs too.

| Operator | Types | Notes |
|---|---|---|
"""


def page() -> str:
    rows = {name: (", ".join(op.types), op.note) for name, op in ops.table().items()}
    rows |= {name: ("any", note) for name, note in control.OPERATORS.items()}
    return HEAD + "".join(f"| {name} | {' | '.join(rows[name])} |\n" for name in sorted(rows))


if __name__ == "__main__":
    print(page(), end="")
