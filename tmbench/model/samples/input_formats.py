"""Reading one input file: NumPy's two formats, an image, or a tensor's raw bytes."""

import re
from pathlib import Path

import numpy as np

from tmbench.base.errors import InputError
from tmbench.model.graph import Array, Tensor
from tmbench.model.samples.conversion import describe

NUMPY_SUFFIXES = (".npy", ".npz")
RAW_SUFFIXES = (".bin", ".raw", ".dat")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
AUDIO_SUFFIXES = (".wav", ".wave")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json")
BINARY_SUFFIXES = NUMPY_SUFFIXES + RAW_SUFFIXES + IMAGE_SUFFIXES + AUDIO_SUFFIXES
SUFFIXES = BINARY_SUFFIXES + TEXT_SUFFIXES

_TEXT_PROBE = 4096
_TEXT = re.compile(rb"\xff\xfe(?:[\t\n\r -~]\0){4}|(?:[\t\n\r -~]|[\xc2-\xef][\x80-\xbf]{1,2})*\Z")
_NUMBER = rb"[-+]?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?"
_LAST_LINE_OF_NUMBERS = re.compile(
    rb"(?:\A(?:\xef\xbb\xbf)?|\n)%s(?:(?:[,;\t ] *%s)+\s*|\r?\n)\Z" % (_NUMBER, _NUMBER)
)
_OTHER_FORMAT = re.compile(rb"\x93NUMPY|RIFF....WAVE|\x89PNG\r\n", re.DOTALL)

_IMAGE_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
# By --resize: Pillow's filter, and what a note says of it.
RESIZE_METHODS = {
    "nearest": ("NEAREST", "stretched to the input's size, taking the nearest pixel"),
    "bilinear": ("BILINEAR", "stretched to the input's size with Pillow's bilinear filter"),
    "bicubic": ("BICUBIC", "stretched to the input's size with Pillow's bicubic filter"),
    "area": ("BOX", "stretched to the input's size, averaging over each pixel's area"),
    "lanczos": ("LANCZOS", "stretched to the input's size with Pillow's Lanczos filter"),
    "crop": (
        "BILINEAR",
        "cropped to the input's shape about their centre, and scaled with Pillow's bilinear filter",
    ),
}


def read_numpy(path: Path) -> Array | dict[str, Array]:
    with path.open("rb") as file:
        try:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return loaded
            return {key: np.asarray(loaded[key]) for key in loaded.files}
        except Exception as error:  # from numpy's header parser, zipfile or zlib
            detail = "it is not made of plain arrays" if "pickle" in str(error) else error
            raise InputError(f"Cannot read {path} as a NumPy file: {detail}.") from None


def is_text(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_TEXT_PROBE)
    return bool(
        _TEXT.match(head if len(head) < _TEXT_PROBE else head.rstrip(bytes(range(128, 256))))
    )


def read_raw(path: Path, tensor: Tensor) -> Array:
    """Reads exactly one sample, since four int8 samples would look like one of float32."""
    with path.open("rb") as file:
        data = file.read(tensor.nbytes + 1)
    if _TEXT.match(data) and _LAST_LINE_OF_NUMBERS.search(data):
        raise InputError(
            f"{path} would be read as raw bytes, but it holds numbers as text. Give it the "
            "suffix .csv, or save the sample as .npy."
        )
    if _OTHER_FORMAT.match(data):
        raise InputError(f"{path} is a .npy, .wav or .png file. Give it that suffix.")
    if len(data) != tensor.nbytes:
        raise InputError(
            f"{path} has {path.stat().st_size or len(data):,} bytes, but {describe(tensor)}, "
            f"which takes {tensor.nbytes:,}. A file that is not .npy, .npz, .wav, text or an "
            "image is read as the raw bytes of one sample."
        )
    return np.frombuffer(data, tensor.dtype).reshape(tensor.shape)


def read_image(path: Path, tensor: Tensor, resize: str | None) -> Array:
    """Pixels in the tensor's layout and colours, as a viewer shows them: upright, and on white."""
    from PIL import Image, ImageOps

    height, width, channels, channels_first = _image_layout(path, tensor)
    try:
        with Image.open(path) as opened:
            # A phone's JPEG may carry a preview or a depth map as a second picture.
            if getattr(opened, "n_frames", 1) > 1 and opened.format != "MPO":
                raise InputError(f"{path} holds several pictures. Save each in a file of its own.")
            image = ImageOps.exif_transpose(opened) or opened
            if image.mode.startswith(("I", "F")):
                raise InputError(f"{path} has more than 8 bits a pixel. Save its values as .npy.")
            if channels != 4 and image.has_transparency_data:
                white = Image.new("RGBA", image.size, "white")
                image = Image.alpha_composite(white, image.convert("RGBA"))
            image = image.convert(_IMAGE_MODES[channels])
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path} as an image: {error}.") from None
    if image.size != (width, height):
        if resize not in RESIZE_METHODS:
            raise InputError(
                f"{path} is {image.width} wide and {image.height} high, but {describe(tensor)}. "
                f"Give --resize the method used in training: {', '.join(RESIZE_METHODS)}."
            )
        fit = ImageOps.fit if resize == "crop" else Image.Image.resize
        image = fit(image, (width, height), Image.Resampling[RESIZE_METHODS[resize][0]])
    pixels = np.asarray(image).reshape(height, width, channels)
    return pixels.transpose(2, 0, 1) if channels_first else pixels


def _image_layout(path: Path, tensor: Tensor) -> tuple[int, int, int, bool]:
    match tensor.shape:
        case (1, height, width, channels) if channels in _IMAGE_MODES:
            return height, width, channels, False
        case (1, channels, height, width) if channels in _IMAGE_MODES:
            return height, width, channels, True
        case (1, height, width) | (height, width):
            return height, width, 1, False
        case (height, width, channels) if channels in _IMAGE_MODES:
            return height, width, channels, False
    raise InputError(f"{path} is an image, but {describe(tensor)}.")
