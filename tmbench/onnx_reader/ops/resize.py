"""Resize. The common forms use TFLM's own operators, and the others a GATHER or a matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tmbench.converter.net import ints, within_limits
from tmbench.model.graph import Array, Tensor
from tmbench.onnx_reader.builder import Builder
from tmbench.onnx_reader.emitter import Frame, each_axis, value_in
from tmbench.onnx_reader.node import Node, Translate
from tmbench.onnx_reader.ops.windows import image_frame
from tmbench.onnx_reader.values import Operand, Unsupported, floats, integers

_BILINEAR_OPTIONS = {
    "half_pixel": {"half_pixel_centers": True},
    "align_corners": {"align_corners": True},
    "asymmetric": {},
}
_SAME_PLACE = 1e-4  # of a pixel


class _Axis(NamedTuple):
    old: int
    new: int
    scale: np.float32

    def sources(self, mode: str) -> Array:
        """Returns where each new position lies among the old ones.

        This is in float32, because its rounding decides the ties.
        """
        at, half = np.arange(self.new, dtype=np.float32), np.float32(0.5)
        if mode == "asymmetric":
            return at / self.scale
        if mode == "align_corners":
            return at * np.float32(self.old - 1) / np.float32(max(self.new - 1, 1))
        if mode == "tf_half_pixel_for_nn":
            return (at + half) / self.scale
        centred = (at + half) / self.scale - half
        if mode == "half_pixel_symmetric":
            return centred + np.float32(self.old / 2 * (1 - self.new / (self.scale * self.old)))
        if mode not in ("half_pixel", "pytorch_half_pixel"):
            raise Unsupported(f"it has the coordinate mode {mode!r}", "Slice first, then resize.")
        return at if mode == "pytorch_half_pixel" and self.new == 1 else centred


def _axes(node: Node) -> dict[int, _Axis]:
    """Returns the axes that are resized."""
    old, new = node.x.shape, node.shape
    listed = [range(len(old))[axis] for axis in node.get("axes") or range(len(old))]
    scales, sizes = node.sizes(2), node.sizes(3)
    if scales is None:
        assert sizes is not None
        scales = sizes.astype(np.float32) / np.array([old[a] for a in listed], np.float32)
        if (policy := node.get("keep_aspect_ratio_policy", "stretch")) != "stretch":
            scales = np.full_like(scales, scales.min() if policy == "not_larger" else scales.max())
    return {
        axis: _Axis(old[axis], new[axis], np.float32(scale))
        for axis, scale in zip(listed, scales, strict=True)
        if scale != 1 and old != new
    }


def _frame(rank: int, axes: dict[int, _Axis]) -> Frame | None:
    """Finds a frame in which only the height and the width change, if there is one."""
    if rank in (3, 4) and min(axes) >= 2:
        return image_frame(rank)
    return each_axis(range(4)) if rank == 4 and set(axes) <= {1, 2} else None


def _by_operator(b: Builder, node: Node, name: str, frame: Frame, **options: Any) -> Operand:
    size = ints([node.shape[axes[0]] if axes else 1 for axes in frame[1:3]])
    return value_in(b.emit(name, [b.stored(node.x, frame), size], **options), frame, node.shape)


def _nearest(b: Builder, node: Node, axes: dict[int, _Axis], mode: str) -> Operand:
    roundings: dict[str, Callable[[Array], Array]] = {
        "round_prefer_floor": lambda places: np.ceil(places - 0.5),
        "round_prefer_ceil": lambda places: np.floor(places + 0.5),
        "floor": np.floor,
        "ceil": np.ceil,
    }
    rounded = roundings[node.get("nearest_mode", "round_prefer_floor")]
    taken = {at: rounded(axis.sources(mode)).clip(0, axis.old - 1) for at, axis in axes.items()}
    only_repeats = all(
        np.array_equal(taken[at], np.arange(axis.old).repeat(axis.new // axis.old))
        for at, axis in axes.items()
    )
    if only_repeats and (frame := _frame(len(node.shape), axes)):
        return _by_operator(b, node, "RESIZE_NEAREST_NEIGHBOR", frame, half_pixel_centers=True)
    x = node.x
    for at, indices in taken.items():
        x = b.gather(x, at, integers(indices))
    return x


def _matrix(node: Node, axis: _Axis, mode: str) -> Array:
    """Returns the share of each old position in each new one, as a matrix of [new, old]."""
    within_limits(Tensor("the weights of a Resize", "float64", (axis.new, axis.old)))
    is_cubic = node.get("mode") == "cubic"
    stretch = min(float(axis.scale), 1) if node.get("antialias") else 1
    reach = int(np.ceil((1 + is_cubic) / stretch))
    sources = axis.sources(mode).astype(float)[:, None]
    taps = np.floor(sources).astype(int) + np.arange(-reach, reach + 2)
    far = np.abs(taps - sources) * stretch
    shares = np.maximum(1 - far, 0)
    if is_cubic:
        a = node.get("cubic_coeff_a", -0.75)
        outer = np.where(far < 2, a * (((far - 5) * far + 8) * far - 4), 0)
        shares = np.where(far <= 1, ((a + 2) * far - (a + 3)) * far * far + 1, outer)
    if node.get("exclude_outside"):
        shares = shares * ((taps >= 0) & (taps < axis.old))
    matrix = np.zeros((axis.new, axis.old))
    where = np.arange(axis.new)[:, None], taps.clip(0, axis.old - 1)
    np.add.at(matrix, where, shares / shares.sum(1, keepdims=True))
    return matrix


def _is_sampled_as(axis: _Axis, mode: str, other: str) -> bool:
    """Whether TFLM's mode `other` samples the same places.

    TFLM takes the scale from the two lengths, where ONNX may give another.
    """
    by_lengths = axis._replace(scale=np.float32(axis.new / axis.old))
    ours, theirs = (
        s.clip(0, axis.old - 1) for s in (axis.sources(mode), by_lengths.sources(other))
    )
    return bool(np.abs(ours - theirs).max() < _SAME_PLACE)


def _resize(b: Builder, node: Node) -> Operand:
    axes, mode = _axes(node), node.get("coordinate_transformation_mode", "half_pixel")
    if not axes:
        return node.x
    if node.get("mode", "nearest") == "nearest":
        return _nearest(b, node, axes, mode)
    smooths = node.get("antialias") and any(axis.scale < 1 for axis in axes.values())
    if node.get("mode") == "linear" and not smooths and (frame := _frame(len(node.shape), axes)):
        for other, options in _BILINEAR_OPTIONS.items():
            if all(_is_sampled_as(axis, mode, other) for axis in axes.values()):
                return _by_operator(b, node, "RESIZE_BILINEAR", frame, **options)
    x = node.x
    for at, axis in axes.items():
        swap = list(range(len(x.shape)))
        swap[at], swap[-1] = swap[-1], swap[at]
        x = b.transpose(b.dense(b.transpose(x, swap), floats(_matrix(node, axis, mode))), swap)
    return x


OPS: dict[str, Translate] = {"Resize": _resize}
