"""For each quantised operator, a function that makes one random layer in the QDQ or the QOperator
form. The layer's output stays quantised.
"""

import numpy as np

from tests.onnx_reader.cases import F, conv_parts, window


def steps(m, type, reach):
    """A scale and a zero point that cover about -reach to reach."""
    middle = 128 * (type == np.uint8)
    return np.array(reach * m.random.uniform(0.8, 1.2) / 128, F), np.array(
        middle + m.between(-20, 20), type
    )


def levels(m, shape, type):
    """The input's levels, their scale and their zero point."""
    given = steps(m, type, 2)
    if m.pick(0, 0, 1):
        limits = np.iinfo(type)
        return m.input(m.random.integers(limits.min, limits.max + 1, shape).astype(type)), *given
    op = "QuantizeLinear" if m.pick(0, 1, 1) else "com.microsoft.QuantizeLinear"
    return m.node(op, m.x(shape), *given), *given


def real(m, shape, type):
    return m.node("DequantizeLinear", *levels(m, shape, type))


def weights(m, shape, axis, type=np.int8):
    """Makes weights that include the type's least value, with their scales and zero points."""
    count = m.pick((), (shape[axis],))
    low, zero = (-128, 0) if type == np.int8 else (0, m.between(100, 150))
    values = m.random.integers(low, low + 256, shape)
    values.flat[0] = low
    return values.astype(type), m.floats(count, 0.004, 0.01), np.full(count, zero, type)


def bias(m, count):
    return m.random.integers(-3000, 3000, count).astype(np.int32)


def qdq(m, op):
    m.since(14)
    type = m.pick(np.int8, np.uint8)
    image, reach = [1, m.between(1, 4), 6, 6], 3
    if op in ("Conv", "ConvTranspose"):
        source, shaped, count, attributes = conv_parts(m, op == "ConvTranspose")
        axis = int(op == "ConvTranspose")
        is_whole = attributes["group"] == 1 and op == "Conv"
        stored = weights(m, shaped.shape, axis, m.pick(np.int8, np.uint8) if is_whole else np.int8)
        filters = m.node("DequantizeLinear", *stored, axis=axis)
        sums = m.node("DequantizeLinear", bias(m, count), np.array(1e-4, F))
        y, reach = m.node(op, real(m, source, type), filters, sums, **attributes), 6
        y = m.pick(y, m.node("Relu", y), m.node("Clip", y, np.array(0, F), np.array(6, F)))
    elif op in ("Gemm", "MatMul"):
        matrix = m.node(
            "DequantizeLinear", *weights(m, (5, 7), 0, m.pick(np.int8, np.uint8)), axis=0
        )
        x, added = real(m, [2, 7], type), m.floats([5])
        if op == "Gemm":
            y = m.node(op, x, matrix, added, transB=1)
        elif m.pick(0, 1):
            y = m.node("Add", m.node(op, x, m.node("Transpose", matrix)), added)
        else:
            y = m.node(op, x, real(m, [3, 7, 4], type))
        reach = 6
    elif op in ("Add", "Sub", "Mul", "Concat"):
        other = image if op == "Concat" else m.pick(image, [1, image[1], 1, 1])
        axis = {"axis": m.between(1, 3)} if op == "Concat" else {}
        y = m.node(op, real(m, image, type), real(m, other, type), **axis)
    elif op in ("MaxPool", "AveragePool"):
        pixels, attributes = window(m, dilates=False)
        extra = {"count_include_pad": m.pick(0, 1)} if op == "AveragePool" else {}
        y, reach = m.node(op, real(m, [1, 3, *pixels], type), **attributes, **extra), 1.8
    elif op == "Pad":
        y = m.node(op, real(m, image, type), m.between(0, 2, 8), m.pick(None, np.array(1, F)))
    elif op == "Resize":
        scales = np.array([1, 1, 2, 2], F)
        y = m.node(op, real(m, image, type), None, scales, mode=m.pick("nearest", "linear"))
    else:
        y, reach = m.node(op, real(m, image, type)), 1 if op == "GlobalAveragePool" else 2
    return m.node("QuantizeLinear", y, *steps(m, type, reach))


def qoperator(m, op):
    m.since(13)
    type, kind = m.pick(np.int8, np.uint8), op.rpartition(".")[2].removeprefix("QLinear")
    image, out = [1, 3, 6, 6], steps(m, type, 4)
    if kind == "Conv":
        source, shaped, count, attributes = conv_parts(m)
        inputs = *levels(m, source, type), *weights(m, shaped.shape, 0), *out
        return m.node(op, *inputs, *[bias(m, count)] * m.pick(0, 1), **attributes)
    if kind == "MatMul":
        return m.node(op, *levels(m, [2, 3, 7], type), *weights(m, (7, 5), 1), *out)
    if kind == "QGemm":
        inputs = *levels(m, [2, 7], type), *weights(m, (5, 7), 0), bias(m, 5), *out
        return m.node(op, *inputs, transB=1, alpha=m.pick(None, 0.5))
    if kind in ("Add", "Mul"):
        other = m.pick(levels(m, image, type), (np.arange(6).astype(type) * 20, *steps(m, type, 2)))
        return m.node(op, *levels(m, image, type), *other, *out)
    if kind == "Concat":
        return m.node(op, *out, *levels(m, image, type), *levels(m, image, type), axis=1)
    if kind == "Where":
        mask = m.input(m.floats(image) > 0)
        return m.node(op, mask, *levels(m, image, type), *levels(m, image, type), *out)
    attributes = {
        "AveragePool": {"kernel_shape": [2, 2], "strides": [2, 1], "channels_last": m.pick(0, 1)},
        "GlobalAveragePool": {"channels_last": m.pick(0, 1)},
        "LeakyRelu": {"alpha": 0.2},
        "Softmax": {"axis": m.pick(1, -1), "opset": m.pick(11, 13)},
    }.get(kind, {})
    if kind in ("Softmax", "Sigmoid"):
        out = np.array(1 / 256, F), np.array(np.iinfo(type).min, type)
    return m.node(op, *levels(m, image, type), *out, **attributes)


def edges(m, op):
    m.since(21)
    given = steps(m, m.pick(np.int8, np.uint8, np.int16), 2)
    x = m.node(op.replace("Dequantize", "Quantize"), m.x(m.shape()), *given)
    x = m.node(op.replace("Quantize", "Dequantize"), x, *given)
    return m.node("QuantizeLinear", x, *steps(m, np.int8, 2))


_IN_QDQ = (
    "Add AveragePool Concat Conv ConvTranspose Elu Flatten Gemm GlobalAveragePool HardSigmoid "
    "HardSwish LeakyRelu MatMul MaxPool Mul Pad Relu Resize Sigmoid Softmax Sub Tanh Transpose"
)
_MICROSOFTS = "Add AveragePool Concat GlobalAveragePool LeakyRelu Mul Sigmoid Softmax Where"

QUANTIZED_CASES = {
    **{f"QDQ {op}": lambda m, name: qdq(m, name.split()[1]) for op in _IN_QDQ.split()},
    **{f"com.microsoft.QLinear{op}": qoperator for op in _MICROSOFTS.split()},
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "com.microsoft.QGemm"), qoperator),
    **{
        f"{domain}{op}Linear": edges
        for domain in ("", "com.microsoft.")
        for op in ("Quantize", "Dequantize")
    },
}
