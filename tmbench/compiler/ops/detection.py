"""The last step of an SSD detector, which decodes boxes and drops those that overlap."""

import math

import numpy as np

from tmbench.compiler.lowering import Call, Lowered, Node, Obstacle, Op, Parameter, Scratch, require
from tmbench.compiler.ops.common.checks import expect_elements, expect_shape, expect_type, inputs_of
from tmbench.compiler.ops.common.custom import option

_DEFAULT_PER_CLASS = 100


def _real(node: Node, name: str) -> float:
    value = float(np.float32(node.options.get(name, 0)))
    require(math.isfinite(value), f"its {name} is {value}")
    return value


def _output_rows(node: Node, most: int) -> int:
    """Checks the outputs, and returns how many detections they have room for."""
    require(len(node.outputs) == 4, f"it has {len(node.outputs)} outputs instead of 4")
    boxes, classes, scores, count = node.outputs
    for output in node.outputs:
        expect_type(output, "float32")
    if not (boxes.size == 4 * classes.size == 4 * scores.size >= 4 * most and count.size == 1):
        raise Obstacle(
            f"its outputs have no room for {most} detections, and TFLM cannot resize them",
            f"Give them the static shapes [1, {most}, 4], [1, {most}], [1, {most}] and [1].",
            "open_shape",
        )
    return scores.size


def _detect(node: Node) -> Lowered:
    encodings, scores, anchors = inputs_of(node, 3)
    (_, boxes, pitch), columns = encodings.shape, scores.shape[-1]
    for tensor, width in ((encodings, max(pitch, 4)), (scores, columns), (anchors, 4)):
        expect_type(tensor, "float32")
        expect_shape(node, tensor, [boxes, width])
    expect_elements(scores)
    classes = option(node, "num_classes", max(columns - 1, 1), columns)
    most = most_of_a_class = option(node, "max_detections", 1)
    by_class = bool(node.options.get("use_regular_nms"))
    if by_class:
        limited = "detections_per_class" in node.options
        limit = option(node, "detections_per_class", 1) if limited else _DEFAULT_PER_CLASS
        most_of_a_class = min(most, limit)
    elif min(option(node, "max_classes_per_detection", 1), classes) > 1:
        raise Obstacle(
            "it has several classes for each detection, which TFLM writes to the wrong rows",
            "Export the model with max_classes_per_detection = 1, or with use_regular_nms.",
        )
    overlap = _real(node, "nms_iou_threshold")
    require(0 < overlap <= 1, f"its nms_iou_threshold is {overlap}")
    parameters: dict[str, Parameter] = {
        "boxes": boxes,
        "pitch": pitch,
        "columns": columns,
        "first_column": columns - classes,
        "by_class": by_class,
        "rows": _output_rows(node, most),
        "most": most,
        "most_of_a_class": most_of_a_class,
        "least_score": _real(node, "nms_score_threshold"),
        "most_overlap": overlap,
        **{f"{axis}_scale": _real(node, f"{axis}_scale") for axis in "yxhw"},
    }
    candidates = Scratch(boxes, "uint16" if scores.size <= 2**16 else "uint32")
    kept = Scratch(4 * most_of_a_class, "float32")
    inputs = encodings, scores, anchors, candidates, kept
    return Lowered((Call("detection.h", "detect", parameters, (*inputs, *node.outputs)),))


OPS = {
    "TFLite_Detection_PostProcess": Op(
        _detect,
        ("float32",),
        note="The output's rows after the last detection are filled with 0.",
        custom=True,
    ),
}
