"""Reading a model's outputs: real values, the winning class, and files to keep."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tmbench.base.files import write_whole
from tmbench.model.graph import DTYPES, Array, Tensor

_MOST_CLASSES = 2**31
_STEM_LENGTH = 40


def as_array(tensor: Tensor, data: bytes) -> Array:
    if tensor.type not in DTYPES:
        return np.frombuffer(data, np.uint8)
    return np.frombuffer(data, tensor.dtype).reshape(tensor.shape)


def is_quantized(tensor: Tensor) -> bool:
    """Converters leave scales on float tensors too, and scales of 0 on indices."""
    integer = tensor.type in DTYPES and tensor.dtype.kind in "iu"
    return integer and tensor.quantization is not None and all(tensor.quantization.scales)


def scales_and_zero_points(tensor: Tensor) -> tuple[Array, Array]:
    """Returns both as arrays that broadcast against the tensor."""
    assert tensor.quantization
    scales = np.array(tensor.quantization.scales, np.float32)
    zero_points = np.array(tensor.quantization.zero_points, np.float64)
    axis = tensor.quantization.axis
    if len(scales) == 1 or axis < 0 or tensor.shape[axis : axis + 1] != scales.shape:
        return np.asarray(scales[0]), np.asarray(zero_points[0])
    shape = (-1, *[1] * (len(tensor.shape) - axis - 1))
    return scales.reshape(shape), zero_points.reshape(shape)


def real_values(tensor: Tensor, data: bytes) -> Array:
    """Dequantises a quantised tensor to float32, and returns any other as it is."""
    values = as_array(tensor, data)
    if not is_quantized(tensor):
        return values
    scales, zero_points = scales_and_zero_points(tensor)
    return np.asarray((values - zero_points) * scales, np.float32)


def quantized_levels(real: Array, tensor: Tensor) -> Array:
    """Halves round as in QUANTIZE. The levels are not clipped to the tensor's type."""
    scales, zero_points = scales_and_zero_points(tensor)
    steps = (real / scales).astype(np.float64)
    return np.asarray(np.trunc(steps + np.copysign(0.5, steps)) + zero_points)


def is_class_number(tensor: Tensor) -> bool:
    return tensor.size == 1 and tensor.type in ("int32", "int64") and not is_quantized(tensor)


def is_detector(tensor: Tensor) -> bool:
    """Whether the tensor is a single score, which says how likely class 1 is."""
    return tensor.size == 1 and tensor.type in DTYPES and not is_class_number(tensor)


def class_count(tensor: Tensor) -> int | None:
    """Returns None unless the tensor is one row of scores, or the result of an ARG_MAX."""
    if is_class_number(tensor):
        return _MOST_CLASSES
    return tensor.size if tensor.size > 1 and tensor.size in tensor.shape else None


def top1(tensor: Tensor, data: bytes) -> int:
    """Finds the class with the highest score.

    NaN or an empty output gives -1, which is no class.
    """
    if not data:
        return -1
    values = real_values(tensor, data).ravel()
    if is_class_number(tensor):
        return int(values[0])
    return -1 if np.isnan(values).any() else int(values.argmax())


def save_tensors(
    folder: str | Path,
    tensors: Sequence[Tensor],
    sample_names: Sequence[str],
    data_per_sample: Sequence[Sequence[bytes]],
    dequantize: bool,
    tensor_names: Sequence[str] = (),
) -> None:
    """Writes SAMPLE_TENSOR.npy for each pair. Tensors are output0, output1... unless named."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    read = real_values if dequantize else as_array
    tensor_names = tensor_names or [f"output{position}" for position in range(len(tensors))]
    for stem, sample in zip(_file_stems(sample_names), data_per_sample, strict=True):
        # A streaming model that needed more data has no outputs.
        for tensor, name, data in zip(tensors, tensor_names, sample, strict=bool(sample)):
            content = io.BytesIO()
            np.save(content, read(tensor, data))
            write_whole(Path(folder, f"{stem}_{_safe(name)}.npy"), content.getvalue())


def _safe(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_")[-_STEM_LENGTH:]


def _file_stems(names: Sequence[str]) -> list[str]:
    stems = [_safe(re.sub(r"\.[A-Za-z]{3,4}(?=$|\[)", "", name)) for name in names]
    if len({stem.casefold() for stem in stems}) == len(stems):
        return stems
    return [f"{number}_{stem}" for number, stem in enumerate(stems)]
