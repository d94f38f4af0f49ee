"""Small models for tests, written as tensors and operators."""

from dataclasses import replace

import numpy as np
from flatbuffers import flexbuffers

from tmbench.model.graph import ABSENT, Graph, Operator, Quantization, Subgraph, Tensor


def tensor(shape, type="int8", scale=None, zero_point=0, *, name="", axis=0, **fields):
    quantization = None
    if scale is not None:
        scales = tuple(np.atleast_1d(scale).astype(np.float32).tolist())
        quantization = Quantization(scales, (int(zero_point),) * len(scales), axis)
    return Tensor(name, type, tuple(int(n) for n in shape), quantization, **fields)


def constant(values, type=None, scale=None, zero_point=0, **fields):
    values = np.asarray(values, np.int8 if type == "int4" else type)
    data = values.tobytes()
    if type == "int4":
        nibbles = np.append(values.ravel(), [0] * (values.size % 2)).astype(np.uint8) & 15
        data = (nibbles[::2] | nibbles[1::2] << 4).tobytes()
    return tensor(values.shape, type or values.dtype.name, scale, zero_point, data=data, **fields)


def floats(*shape):
    return tensor(shape, "float32")


def ints(values):
    return constant(values, "int32")


def op(name, inputs, outputs, *, intermediates=(), **options):
    """Describes an operator on Tensor objects. None is an optional input that is left out."""
    return name, inputs, outputs, intermediates, options


def subgraph(*operators, inputs=None, outputs=None):
    """By default, tensors that nothing writes are inputs, and those nothing reads are outputs."""
    read = [t for _, ins, *_ in operators for t in ins if t is not None]
    written = [t for _, _, outs, *_ in operators for t in outs]
    inner = [t for *_, intermediates, _ in operators for t in intermediates]
    if inputs is None:
        sources = (t for t in read if t.data is None and not t.is_variable)
        made = set(written)
        inputs = list(dict.fromkeys(t for t in sources if t not in made))
    if outputs is None:
        used = set(read)
        outputs = [t for t in written if t not in used]
    index = {
        t: i for i, t in enumerate(dict.fromkeys([*inputs, *read, *written, *outputs, *inner]))
    }

    def indices(tensors):
        return tuple(ABSENT if t is None else index[t] for t in tensors)

    nodes = tuple(
        Operator(name, indices(ins), indices(outs), options, intermediates=indices(intermediates))
        for name, ins, outs, intermediates, options in operators
    )
    return Subgraph(tuple(index), nodes, indices(inputs), indices(outputs))


def graph(*operators, inputs=None, outputs=None, subgraphs=()):
    return Graph((subgraph(*operators, inputs=inputs, outputs=outputs), *subgraphs))


def with_main(model, **fields):
    """Changes fields of the main subgraph, such as its tensors or its operators."""
    return replace(model, subgraphs=(replace(model.main, **fields), *model.subgraphs[1:]))


def with_custom(model):
    """Marks the main subgraph's custom operators as such, and packs their options as TFLM wants."""

    def converted(operator):
        if operator.name.isupper() and operator.name not in ("CIRCULAR_BUFFER", "TFLM_DECODE"):
            return operator
        packed = bytes(flexbuffers.Dumps(dict(operator.options))) if operator.options else b""
        return replace(operator, custom=True, options={}, custom_options=packed)

    return with_main(model, operators=tuple(map(converted, model.main.operators)))
