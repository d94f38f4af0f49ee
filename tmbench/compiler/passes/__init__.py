"""Rewrites of the IR that keep the model's outputs as they are, bit for bit."""

from collections.abc import Callable

from tmbench.compiler.ir import Ir
from tmbench.compiler.passes.alias import alias
from tmbench.compiler.passes.channels import channels
from tmbench.compiler.passes.moves import moves
from tmbench.compiler.passes.pad import pad
from tmbench.compiler.passes.state import state
from tmbench.compiler.passes.tables import tables

# The passes run in this order. Before them, constants are folded and a model with obstacles is
# refused, so they get only nodes that can be lowered.
PASSES: tuple[tuple[str, Callable[[Ir], Ir]], ...] = (
    ("alias", alias),
    ("pad", pad),
    ("tables", tables),
    ("channels", channels),
    ("state", state),
    ("moves", moves),
)
