"""Describes a model that Vela has already compiled for an Ethos-U."""

from collections import Counter

from tmbench.analysis.records import Compiled
from tmbench.model.graph import Graph

_OPERATOR = "ethos-u"
_PRODUCTS = {0: "u55", 1: "u65", 2: "u85"}


def compiled_for_npu(graph: Graph) -> Compiled | None:
    """The operator's first inputs are its commands, its constants and two areas of scratch."""
    operators = [(subgraph, o) for subgraph in graph.subgraphs for o in subgraph.operators]
    pieces = [
        [subgraph.tensors[index] for index in operator.inputs[:4]]
        for subgraph, operator in operators
        if operator.name == _OPERATOR and len(operator.inputs) >= 4
    ]
    if not pieces:
        return None
    commands, constants, scratch, fast = ({*column} for column in zip(*pieces, strict=True))
    version = graph.metadata.get("vela_version", b"").decode(errors="replace").strip("\0")
    return Compiled(
        accelerator=_accelerator(pieces[0][0].data or b""),
        vela=version or None,
        pieces=len(pieces),
        commands=sum(tensor.nbytes for tensor in commands),
        constants=sum(tensor.nbytes for tensor in constants),
        scratch=max(tensor.nbytes for tensor in scratch),
        fast_scratch=max(tensor.nbytes for tensor in fast),
        cpu_operators=dict(Counter(o.name for _, o in operators if o.name != _OPERATOR)),
    )


def _accelerator(commands: bytes) -> str | None:
    """Reads the NPU's name from the configuration word, which follows "COP1" and the tag 1."""
    if commands[:5] != b"COP1\x01" or len(commands) < 12:
        return None
    word = int.from_bytes(commands[8:12], "little")
    product = _PRODUCTS.get(word >> 28)
    return product and f"ethos-{product}-{1 << (word & 0xF)}"
