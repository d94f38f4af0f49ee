"""Arithmetic, comparisons and activations."""

import math
from functools import reduce

import numpy as np

from tmbench.converter.rewrites import gelu
from tmbench.onnx_reader.builder import Builder, Term
from tmbench.onnx_reader.emitter import MOST_AXES
from tmbench.onnx_reader.node import Node, Translate
from tmbench.onnx_reader.ops.quantized import dequantized
from tmbench.onnx_reader.values import Constant, Operand, Unsupported, Value, stored_type


def _unary(name: str) -> Translate:
    return lambda b, node: b.unary(name, node.x)


def _binary(name: str) -> Translate:
    """Also serves the operators that take any number of inputs, such as Sum."""
    return lambda b, node: reduce(lambda x, y: b.combine(name, x, y), node.given)


def _one_number(x: Operand | None) -> float | None:
    if isinstance(x, Constant) and x.size and (x.values == x.values.flat[0]).all():
        return float(x.values.flat[0])
    return None


def clamp(b: Builder, x: Operand, low: Term | None, high: Term | None) -> Operand:
    least, most = (_one_number(t) if isinstance(t, Operand) else t for t in (low, high))
    if x.type == "float32" and least == 0:
        if most == 6:
            return b.unary("RELU6", x)
        x, low = b.unary("RELU", x), None
    x = x if low is None else b.combine("MAXIMUM", x, low)
    return x if high is None else b.combine("MINIMUM", x, high)


def _relu(b: Builder, node: Node) -> Operand:
    return clamp(b, node.x, Constant(np.zeros((), node.types[0])), None)


def hard_sigmoid(b: Builder, x: Operand, alpha: float, beta: float) -> Operand:
    return clamp(b, b.add(b.mul(x, alpha), beta), 0.0, 1.0)


def softplus(b: Builder, x: Operand) -> Operand:
    """Computes relu(x) + log(1 + exp(-|x|)), a form that cannot overflow."""
    small = b.unary("EXP", b.unary("NEG", b.unary("ABS", x)))
    return b.add(b.unary("RELU", x), b.unary("LOG", b.add(small, 1)))


def softsign(b: Builder, x: Operand) -> Operand:
    return b.div(x, b.add(b.unary("ABS", x), 1))


def elu(b: Builder, x: Operand, alpha: float) -> Operand:
    if alpha == 1:
        return b.unary("ELU", x)
    return b.add(b.unary("RELU", x), b.mul(b.unary("ELU", b.combine("MINIMUM", x, 0)), alpha))


def thresholded(b: Builder, x: Operand, threshold: float) -> Operand:
    return b.combine("SELECT_V2", b.combine("GREATER", x, threshold), x, 0)


def _selu(b: Builder, node: Node) -> Operand:
    return b.mul(elu(b, node.x, node.get("alpha", 1.67326319)), node.get("gamma", 1.05070102))


def _celu(b: Builder, node: Node) -> Operand:
    alpha = node.get("alpha", 1.0)
    return b.scaled(b.unary("ELU", b.scaled(node.x, 1 / alpha)), alpha)


def _shrink(b: Builder, node: Node) -> Operand:
    x, bias, limit = node.x, node.get("bias", 0.0), node.get("lambd", 0.5)
    above = b.combine("SELECT_V2", b.combine("GREATER", x, limit), b.sub(x, bias), 0)
    return b.combine("SELECT_V2", b.combine("LESS", x, -limit), b.add(x, bias), above)


def _erf(b: Builder, node: Node) -> Operand:
    """GELU is x * sigmoid(p(x)) for a polynomial p, and so erf(x) = tanh(p(x * sqrt(2)) / 2)."""
    x, count = node.x, len(gelu.ERF_FORM)
    first, *others = (c * 2 ** (count - 1.5 - at) for at, c in enumerate(gelu.ERF_FORM))
    square = b.mul(x, x)
    polynomial: Term = first
    for coefficient in others:
        polynomial = b.add(b.mul(square, polynomial), coefficient)
    return b.unary("TANH", b.mul(x, polynomial))


def _sign(b: Builder, node: Node) -> Operand:
    above, below = (b.combine(name, node.x, 0) for name in ("GREATER", "LESS"))
    return b.sub(b.as_type(above, node.x.type), b.as_type(below, node.x.type))


def _hyperbolic(name: str) -> Translate:
    def translate(b: Builder, node: Node) -> Operand:
        rising, falling = b.unary("EXP", node.x), b.unary("EXP", b.unary("NEG", node.x))
        return b.mul(b.combine(name, rising, falling), 0.5)

    return translate


def _pow(b: Builder, node: Node) -> Operand:
    base, exponent = (b.as_type(x, "float32") for x in node.given)
    if _one_number(exponent) is not None or (_one_number(base) or 0) > 0:
        result = b.power(base, exponent)
    else:
        raise Unsupported(
            "neither its exponent nor its base is one constant",
            "For a positive base, write it as exp(exponent * log(base)).",
        )
    return result if node.x.type == "float32" else b.as_type(b.unary("ROUND", result), "int32")


def _div(b: Builder, node: Node) -> Operand:
    x, divisor = node.given
    if isinstance(divisor, Constant) and divisor.type == "float32":
        inverse = 1 / divisor.values.astype(np.float32)
        # Multiplying is quicker, and gives the same bits if the divisor is a power of two.
        if (np.abs(np.frexp(inverse)[0]) == 0.5).all():
            return b.mul(x, Constant(inverse))
    return b.div(x, divisor)


def _mod(b: Builder, node: Node) -> Operand:
    x, divisor = node.given
    if not node.get("fmod"):
        return b.combine("FLOOR_MOD", x, divisor)
    rest = b.combine("FLOOR_MOD", b.unary("ABS", x), b.unary("ABS", divisor))
    return b.combine("SELECT_V2", b.combine("LESS", x, 0), b.sub(0, rest), rest)


def _mean(b: Builder, node: Node) -> Operand:
    return b.scaled(reduce(b.add, node.given), 1 / len(node.given))


def _prelu(b: Builder, node: Node) -> Operand:
    if (alpha := _one_number(node.input(1))) is not None:
        return b.unary("LEAKY_RELU", node.x, alpha=alpha)
    if len(node.shape) > MOST_AXES:
        return b.add(b.unary("RELU", node.x), b.mul(b.combine("MINIMUM", node.x, 0), node.input(1)))
    return b.combine("PRELU", *node.given)


def _cast(b: Builder, node: Node) -> Operand:
    x, old, new = node.x, node.input_types[0], node.types[0]
    if old == new:
        return x
    if x.type in ("int8", "int16"):
        x = dequantized(b, b.computed(x), old, 1.0, 0)
    if new == "bool":
        return b.combine("NOT_EQUAL", x, 0)
    if stored_type(new) not in ("float32", "int32"):
        raise Unsupported(f"it casts to {new}", "Cast to int32 or float32, or quantise the value.")
    return b.as_type(x, stored_type(new))


def _dropout(b: Builder, node: Node) -> list[Operand]:
    if node.optional(2) and node.constant(2, "training mode").values.any():
        raise Unsupported("it is in training mode", "Call model.eval() before the export.")
    return [node.x, *(Constant(np.ones(node.shape, bool)) for _ in node.shapes[1:])]


def _is_infinite(b: Builder, node: Node) -> Value:
    signs = (("detect_positive", math.inf), ("detect_negative", -math.inf))
    tests = [b.combine("EQUAL", node.x, value) for key, value in signs if node.get(key, 1)]
    return reduce(lambda x, y: b.combine("LOGICAL_OR", x, y), tests)


def _gelu(b: Builder, node: Node) -> Operand:
    return b.unary("GELU", node.x, approximate=node.get("approximate") == "tanh")


def _swish(b: Builder, node: Node) -> Operand:
    return b.mul(node.x, b.unary("LOGISTIC", b.scaled(node.x, node.get("alpha", 1.0))))


OPS: dict[str, Translate] = {
    **{
        op: _unary(op.upper())
        for op in ("Abs", "Ceil", "Cos", "Exp", "Floor", "Log", "Neg", "Round", "Sin", "Sqrt")
    },
    **{op: _binary(op.upper()) for op in ("Add", "Equal", "Greater", "Less", "Mul", "Sub")},
    "And": _binary("LOGICAL_AND"),
    "Cast": _cast,
    "CastLike": _cast,
    "Celu": _celu,
    "Clip": lambda b, node: clamp(b, node.x, node.optional(1), node.optional(2)),
    "Cosh": _hyperbolic("ADD"),
    "Div": _div,
    "Dropout": _dropout,
    "Elu": lambda b, node: elu(b, node.x, node.get("alpha", 1.0)),
    "Erf": _erf,
    "Gelu": _gelu,
    "GreaterOrEqual": _binary("GREATER_EQUAL"),
    "HardSigmoid": lambda b, n: hard_sigmoid(b, n.x, n.get("alpha", 0.2), n.get("beta", 0.5)),
    "HardSwish": _unary("HARD_SWISH"),
    "Identity": lambda b, node: node.x,
    "IsInf": _is_infinite,
    "IsNaN": lambda b, node: b.combine("NOT_EQUAL", node.x, node.x),
    "LeakyRelu": lambda b, node: b.unary("LEAKY_RELU", node.x, alpha=node.get("alpha", 0.01)),
    "LessOrEqual": _binary("LESS_EQUAL"),
    "Max": _binary("MAXIMUM"),
    "Mean": _mean,
    "Min": _binary("MINIMUM"),
    "Mish": lambda b, node: b.mul(node.x, b.unary("TANH", softplus(b, node.x))),
    "Mod": _mod,
    "Not": _unary("LOGICAL_NOT"),
    "Or": _binary("LOGICAL_OR"),
    "PRelu": _prelu,
    "Pow": _pow,
    "Reciprocal": lambda b, node: b.div(1, node.x),
    "Relu": _relu,
    "Selu": _selu,
    "Shrink": _shrink,
    "Sigmoid": _unary("LOGISTIC"),
    "Sign": _sign,
    "Sinh": _hyperbolic("SUB"),
    "Softplus": lambda b, node: softplus(b, node.x),
    "Softsign": lambda b, node: softsign(b, node.x),
    "Sum": _binary("ADD"),
    "Swish": _swish,
    "Tan": lambda b, node: b.div(b.unary("SIN", node.x), b.unary("COS", node.x)),
    "Tanh": _unary("TANH"),
    "ThresholdedRelu": lambda b, node: thresholded(b, node.x, node.get("alpha", 1.0)),
    "Where": lambda b, node: b.combine("SELECT_V2", *node.given),
    "Xor": _binary("NOT_EQUAL"),
    "com.microsoft.Gelu": _gelu,
}
