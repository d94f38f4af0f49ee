"""Matrix products, and attention."""

import math
import string
from collections.abc import Sequence

import numpy as np

from tmbench.model.graph import Tensor
from tmbench.onnx_reader import layout
from tmbench.onnx_reader.builder import Builder
from tmbench.onnx_reader.emitter import value_in
from tmbench.onnx_reader.node import Node, Translate
from tmbench.onnx_reader.values import Constant, Operand, Unsupported, Value, floats


def _transposed(b: Builder, x: Operand) -> Operand:
    rank = len(x.shape)
    return b.transpose(x, [*range(rank - 2), rank - 1, rank - 2])


def matmul(b: Builder, left: Operand, right: Operand) -> Operand:
    """Multiplies two operands that each have at least two axes."""
    if left.type != "float32":
        raise Unsupported("it multiplies matrices of integers", "Cast them to float32 first.")
    rank = max(len(left.shape), len(right.shape))
    left, right = b.with_rank(left, rank), b.with_rank(right, rank)
    if isinstance(right, Constant) and math.prod(right.shape[:-2]) == 1:
        return b.dense(left, _transposed(b, b.reshape(right, right.shape[-2:])))
    if isinstance(left, Constant) and math.prod(left.shape[:-2]) == 1:
        return _transposed(b, b.dense(_transposed(b, right), b.reshape(left, left.shape[-2:])))
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    outer = [[axis] for axis in range(rank - 2)]
    if rank > 4:  # more than TFLM takes
        left, right = (b.broadcast(x, (*batch, *x.shape[-2:])) for x in (left, right))
        outer = [list(range(rank - 2))]
    upright, turned = [*outer, [rank - 2], [rank - 1]], [*outer, [rank - 1], [rank - 2]]

    def stored_with_least_moving(x: Operand, rather_turned: bool) -> tuple[Tensor, bool]:
        def lies_in(frame: Sequence[Sequence[int]]) -> bool:
            order = (axis for axes in frame for axis in axes)
            return isinstance(x, Value) and len(layout.runs_of(x.layout[a] for a in order)) < 2

        is_turned = rather_turned if lies_in(turned) == lies_in(upright) else lies_in(turned)
        return b.stored(x, turned if is_turned else upright), is_turned

    # The kernels want the summed axis last in both operands, and transpose one that has it first.
    (x, adj_x), (y, adj_y) = (
        stored_with_least_moving(left, False),
        stored_with_least_moving(right, True),
    )
    result = b.emit("BATCH_MATMUL", [x, y], adj_x=adj_x, adj_y=adj_y)
    return value_in(result, upright, (*batch, left.shape[-2], right.shape[-1]))


def _matmul(b: Builder, node: Node) -> Operand:
    left, right = node.given
    if len(right.shape) == 1:
        right = b.reshape(right, (right.size, 1))
    return b.reshape(matmul(b, b.with_rank(left, max(len(left.shape), 2)), right), node.shape)


def _gemm(b: Builder, node: Node) -> Operand:
    left = _transposed(b, node.x) if node.get("transA") else node.x
    right = _transposed(b, node.input(1)) if node.get("transB") else node.input(1)
    product = matmul(b, left, b.scaled(right, node.get("alpha", 1.0)))
    if (bias := node.optional(2)) is None or not node.get("beta", 1.0):
        return product
    return b.add(product, b.scaled(bias, node.get("beta", 1.0)))


def _subscripts(equation: str, operands: Sequence[Operand]) -> tuple[list[str], str]:
    """Returns the letters of each operand and of the result.

    Digits stand for an ellipsis's axes.
    """
    given, arrow, result = equation.replace(" ", "").partition("->")
    terms = given.split(",")
    counts = [
        len(x.shape) - len(t.replace("...", "")) for t, x in zip(terms, operands, strict=True)
    ]
    digits = string.digits[: max(counts)]
    if not arrow:
        result = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    terms = [
        t.replace("...", digits[len(digits) - n :]) for t, n in zip(terms, counts, strict=True)
    ]
    if any(len(set(term)) != len(term) for term in terms):
        raise Unsupported("it takes a diagonal")
    return terms, result.replace("...", digits)


def _einsum(b: Builder, node: Node) -> Operand:
    terms, result = _subscripts(node.get("equation"), node.given)

    def grouped(x: Operand, letters: str, groups: Sequence[str]) -> Operand:
        """Gives `x` one axis for each group of letters, and sums over every other letter."""
        kept = "".join(groups)
        summed = [at for at, letter in enumerate(letters) if letter not in kept]
        x = b.transpose(b.reduce("SUM", x, summed), [*map(letters.index, kept), *summed])
        lengths = dict(zip(kept, x.shape, strict=False))
        return b.reshape(x, [math.prod(lengths[letter] for letter in group) for group in groups])

    x, letters = node.x, terms[0]
    for at, (y, others) in enumerate(zip(node.given[1:], terms[1:], strict=True), 2):
        later = result + "".join(terms[at:])
        batch = [c for c in letters if c in others and c in later]
        inner = "".join(c for c in letters if c in others and c not in later)
        rows = "".join(c for c in letters if c not in others and c in later)
        columns = "".join(c for c in others if c not in letters and c in later)
        lengths = dict(zip(letters + others, x.shape + y.shape, strict=True))
        left, right = [*batch, rows, inner], [*batch, inner, columns]
        x = matmul(b, grouped(x, letters, left), grouped(y, others, right))
        x = b.reshape(x, [*x.shape[:-2], *(lengths[letter] for letter in rows + columns)])
        letters = "".join(batch) + rows + columns
    return grouped(x, letters, list(result))


def _by_heads(b: Builder, x: Operand, heads: int) -> Operand:
    """Returns `x` as [batch, heads, positions, depth]."""
    if len(x.shape) == 4:
        return x
    return b.transpose(b.reshape(x, (*x.shape[:2], heads, x.shape[2] // heads)), (0, 2, 1, 3))


def _from_heads(b: Builder, x: Operand, shape: Sequence[int]) -> Operand:
    return x if len(shape) == 4 else b.reshape(b.transpose(x, (0, 2, 1, 3)), shape)


def _as_bias(b: Builder, mask: Operand) -> Operand:
    lowest = float(np.finfo(np.float32).min)
    if mask.type != "bool":
        return mask
    if isinstance(mask, Constant):
        return floats(np.where(mask.values, 0, lowest))
    return b.combine("SELECT_V2", mask, floats(0), floats(lowest))


def _attention(b: Builder, node: Node) -> Sequence[Operand]:
    if node.optional(6) or any(node.is_read[3:]):
        raise Unsupported(
            "it takes the keys' lengths, or gives its scores",
            "Export the model with opset 22 or lower, where attention is written out.",
        )
    query = _by_heads(b, node.x, node.get("q_num_heads"))
    keys, values = (_by_heads(b, node.input(at), node.get("kv_num_heads")) for at in (1, 2))
    new_keys = keys.shape[2]
    if (past := node.optional(4)) is not None:
        keys, values = b.concat([past, keys], 2), b.concat([node.input(5), values], 2)
    (batch, heads, count, depth), (_, shared, length, _) = query.shape, keys.shape
    # Heads that share their keys are rows of one product.
    rows = batch, shared, heads // shared * count
    scores = matmul(b, b.reshape(query, (*rows, depth)), _transposed(b, keys))
    scores = b.reshape(b.scaled(scores, node.get("scale", depth**-0.5)), (*query.shape[:3], length))
    if cap := node.get("softcap"):
        scores = b.mul(b.unary("TANH", b.mul(scores, 1 / cap)), cap)
    if (mask := node.optional(3)) is not None:
        scores = b.add(scores, _as_bias(b, mask))
    if node.get("is_causal"):
        allowed = np.tri(count, length, length - new_keys, dtype=bool)
        scores = b.add(scores, _as_bias(b, Constant(allowed)))
    shares = b.reshape(b.along_rows("SOFTMAX", scores, 3, beta=1.0), (*rows, length))
    result = b.reshape(matmul(b, shares, values), (batch, heads, count, values.shape[3]))
    return [_from_heads(b, result, node.shape), keys, values][: len(node.shapes)]


def _rotary_embedding(b: Builder, node: Node) -> Operand:
    x = _by_heads(b, node.x, node.get("num_heads"))
    batch, heads, count, depth = x.shape
    half = (node.get("rotary_embedding_dim") or depth) // 2

    def per_position(table: Operand) -> Operand:
        if (positions := node.optional(3)) is not None:
            table = b.gather(table, 0, b.reshape(positions, [positions.size]))
        return b.reshape(table, (table.size // (count * half), 1, count, half))

    cos, sin = per_position(node.input(1)), per_position(node.input(2))
    pairs, axis = ((half, 2), 4) if node.get("interleaved") else ((2, half), 3)
    parts = b.split(b.reshape(b.take(x, {3: range(2 * half)}), (*x.shape[:3], *pairs)), axis, 2)
    real, imaginary = (b.reshape(part, (batch, heads, count, half)) for part in parts)
    rotated = [
        b.sub(b.mul(real, cos), b.mul(imaginary, sin)),
        b.add(b.mul(real, sin), b.mul(imaginary, cos)),
    ]
    result = b.concat([b.reshape(part, parts[0].shape) for part in rotated], axis)
    result = b.reshape(result, (batch, heads, count, 2 * half))
    if 2 * half < depth:
        result = b.concat([result, b.take(x, {3: range(2 * half, depth)})], 3)
    return _from_heads(b, result, node.shape)


OPS: dict[str, Translate] = {
    "Attention": _attention,
    "Einsum": _einsum,
    "Gemm": _gemm,
    "MatMul": _matmul,
    "RotaryEmbedding": _rotary_embedding,
}
