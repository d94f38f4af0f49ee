"""Recognises the kinds of model that TFLM cannot run, and says how to get one that it can."""

from tmbench.compiler import ops
from tmbench.compiler.lowering import Node, Obstacle, require
from tmbench.model.samples.outputs import is_quantized

_FULL_INTEGER = (
    "Convert with full integer quantisation: optimizations = [tf.lite.Optimize.DEFAULT], a "
    "representative_dataset, and target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]."
)

_ACCELERATORS = {
    "ethos-u": (
        "it was compiled by Vela for an Ethos-U NPU, and holds commands that no CPU runs",
        "Use the model from before Vela.",
    ),
    "edgetpu-custom-op": (
        "it was compiled for the Edge TPU, and holds commands that no CPU runs",
        "Use the model from before edgetpu_compiler.",
    ),
}

# For each operator with weights, the positions of its activations and of its weights.
_WEIGHTED = {
    "BATCH_MATMUL": (0, 1),
    "CONV_2D": (0, 1),
    "DEPTHWISE_CONV_2D": (0, 1),
    "FULLY_CONNECTED": (0, 1),
    "SVDF": (0, 1),
    "TRANSPOSE_CONV": (2, 1),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (0, 4),
}

_SHAPE_ARITHMETIC = ("RANGE", "REDUCE_PROD")

# Operators that converters often write and TFLM lacks, with what to write in their place.
_REWRITES = {
    "GELU": "x * sigmoid(1.702 * x)",
    "POW": "multiplications, SQUARE or SQRT",
    **dict.fromkeys(_SHAPE_ARITHMETIC, "a constant, by giving the model static shapes"),
    "RELU_0_TO_1": "MINIMUM and MAXIMUM",
    "RELU_N1_TO_1": "MINIMUM and MAXIMUM",
    "SELECT": "SELECT_V2",
    "TILE": "CONCATENATION or BROADCAST_TO",
}


def diagnose(node: Node) -> None:
    """Raises an Obstacle if the operator is of a kind that cannot be built."""
    op = ops.table().get(node.name)
    if node.custom and not (op and op.custom):
        raise _custom(node)
    if op is None:
        instead = _REWRITES.get(node.name, "operators that TFLM has")
        raise Obstacle(
            f"{node.name} is not a TFLM operator",
            f"Replace it in the source model with {instead}, and convert again.",
            "open_shape" if node.name in _SHAPE_ARITHMETIC else "other",
        )
    diagnose_types(node)
    for tensor in node.inputs:
        if tensor and tensor.type == "bool" and tensor.data is not None:
            stray = set(tensor.data[: tensor.nbytes]) - {0, 1}
            require(not stray, f"its bool constant {tensor.name!r} holds more than 0 and 1")


def diagnose_types(node: Node) -> None:
    """Raises an Obstacle if the operator is quantised in a way that no build of TFLM runs."""
    op = ops.table().get(node.name)
    if node.name == "TFLite_Detection_PostProcess" and (
        others := sorted({tensor.type for tensor in node.inputs if tensor} - {"float32"})
    ):
        raise Obstacle(
            f"it has {' and '.join(others)} inputs, and TFLM's {node.name} takes only float32",
            "Convert with a current converter, which puts DEQUANTIZE before it. Or export the "
            "model without its post-processing.",
        )
    if op is None or node.custom:
        return
    types = {tensor.type for tensor in (*node.inputs, *node.outputs) if tensor}
    if "float16" in types:
        raise Obstacle(
            "the model has float16 weights, which TFLM cannot read",
            f"Convert without target_spec.supported_types = [tf.float16]. Or: {_FULL_INTEGER}",
        )
    main = node.optional(op.main)
    if main and main.type == "uint8" and "uint8" not in op.types:
        if node.name == "CAST" or not is_quantized(main):
            raise Obstacle(
                f"TFLM has no uint8 {node.name}: it takes uint8 only as a quantised input or "
                "output of the model",
                "Give the source model a float or int8 input, and convert again.",
            )
        raise Obstacle(
            "this is a uint8 network (TensorFlow 1 quantisation); TFLM computes in int8, and takes "
            "uint8 only as a model's input or output",
            f"Start again from the float model. {_FULL_INTEGER}",
        )
    if node.name in _WEIGHTED:
        source, weights = map(node.optional, _WEIGHTED[node.name])
        if source and weights and source.type == "float32" and "int" in weights.type:
            raise Obstacle(
                f"it is hybrid (dynamic range quantisation): float activations with {weights.type} "
                "weights, which TFLM does not run",
                f"{_FULL_INTEGER} Or convert without optimizations, for a float model.",
            )


def _custom(node: Node) -> Obstacle:
    if node.name in _ACCELERATORS:
        return Obstacle(*_ACCELERATORS[node.name])
    if node.name.startswith("FlexTensorList"):
        return Obstacle(
            f"it is a Flex operator (TensorFlow's {node.name.removeprefix('Flex')}), which Keras "
            "writes for a recurrent layer whose batch size is open",
            "Convert the model with a fixed batch: in Keras, Input(..., batch_size=1).",
        )
    if node.name.startswith("Flex"):
        return Obstacle(
            f"it is a Flex operator (TensorFlow's {node.name.removeprefix('Flex')}), which needs "
            "all of TensorFlow to run",
            "Convert without tf.lite.OpsSet.SELECT_TF_OPS in target_spec.supported_ops, and "
            "replace the operations that the converter then names.",
        )
    return Obstacle(
        f"{node.name} is a custom operator that TFLM does not have",
        "Replace it in the source model, and convert with allow_custom_ops = False.",
    )
