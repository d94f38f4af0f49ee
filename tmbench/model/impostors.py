"""Recognises the files that people give by mistake in place of a .tflite model."""

import re

_CONVERT = "Convert it to .tflite first"
_FROM_PYTORCH = "Export the PyTorch model to ONNX instead, with torch.onnx.export"
_EXPORT_PYTORCH = (
    "Build the model, load its weights, and export it to ONNX, which tmbench reads: "
    '`torch.onnx.export(model.eval(), (example_input,), "model.onnx")`'
)
_EXPORT_KERAS = (
    f"{_CONVERT}: "
    '`open("model.tflite", "wb").write(tf.lite.TFLiteConverter.from_keras_model('
    "tf.keras.models.load_model(path)).convert())`"
)
# A protobuf that starts with ir_version, then a producer, domain, version, text or graph.
_ONNX = rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a]"
_IS_ONNX = "is an ONNX model. Give it to `tmbench convert` first"
_KNOWN = (
    (rb"....ET\d\d", f"is an ExecuTorch program (.pte). {_FROM_PYTORCH}"),
    (
        rb"[EP]DL\d",
        "is an ESP-DL model (.espdl). Convert the model that ESP-PPQ was given to .tflite instead",
    ),
    (
        rb"....ORTM",
        "is an ONNX Runtime model (.ort). Give the .onnx file that it was made from",
    ),
    (rb"GGUF", "is a GGUF model. Export the original model to .tflite instead"),
    (rb"7767517\s", "is an ncnn model. Export the original model to .tflite instead"),
    (rb"LDMK", "is a Kendryte model (.kmodel). Give the .tflite model that nncase was given"),
    (
        rb"(\xef\xbb\xbf)?version https://(git-lfs|hawser)",
        "is a Git LFS pointer, not the model itself. Run `git lfs pull` to fetch it",
    ),
    (rb"\x1f\x8b", "is a gzip file. Unpack it first"),
    (rb"\x89HDF\r\n", f"is a Keras HDF5 file. {_EXPORT_KERAS}"),
    (
        rb"PK\x03\x04.*(metadata\.json|config\.json|\.weights\.h5)",
        f"is a Keras model. {_EXPORT_KERAS}",
    ),
    (
        # A checkpoint, TorchScript, an exported program, or the pickle of PyTorch before 1.6
        rb"PK\x03\x04(.*data\.pkl|.{26}[^/]*/(data/(\d|weights/)|code/|models/))|\x80.\x8a\x0a\x6c\xfc",
        f"is a PyTorch file. {_EXPORT_PYTORCH}",
    ),
    (
        rb"PK\x03\x04.*(edge-impulse-sdk|tflite-model)/",
        "is an Edge Impulse library. Unpack it, and give the model in its folder tflite-model",
    ),
    (rb"PK\x03\x04", "is a zip archive. Unpack it first"),
    (
        rb"\x08\x01\x12.*(saved_model|serving_default|tensorflow)",
        f"is a TensorFlow SavedModel. {_CONVERT}, with tf.lite.TFLiteConverter",
    ),
    (_ONNX, _IS_ONNX),
    (rb"\x7fELF", "is an ELF image. Run it with `tmbench run --elf`"),
    (rb"\x93NUMPY", "is a NumPy array. Pass it with --input"),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)",
        "is a web page. Download the raw file instead",
    ),
    (rb"\xff\xfe|\xfe\xff", "is UTF-16 text. Save it as UTF-8"),
    (rb"RIFF....WAVE|\x89PNG|\xff\xd8\xff", "is a sample. Pass it with --input"),
    (
        rb"[^\0]*extern\s+(const\s+)?(unsigned\s+char|uint8_t)",
        "only declares an array. Pass the source file that holds the model's bytes",
    ),
    (
        rb"(?i)[^\0]*\b(0x334c4654|4654 334c|334c4654)\b",
        "holds a model as words, not bytes. Pass the .tflite file, or what `xxd -i` makes of it",
    ),
)
# Code that another compiler made of a model. Its marks can stand far below a licence.
_GENERATED = (
    (
        rb"(?:trained_model|tflite_learn_\w{1,40})_invoke\b|\bEI_CLASSIFIER_ALLOCATION_STATIC",
        "is code from Edge Impulse's EON Compiler, which holds no .tflite model. Download the "
        "TensorFlow Lite model from the project's dashboard, or deploy again without EON",
    ),
    (
        rb"\bAI_(?:NETWORK|LAYER|ARRAY)_OBJ_DECLARE\b|\bai_\w{1,40}_data_weights_get\b",
        "is code from ST's X-CUBE-AI, which holds no .tflite model. Give the model that it was "
        "generated from",
    ),
    (
        rb"\btvmgen_\w",
        "is code from TVM, which holds no .tflite model. Give the model that it was generated from",
    ),
)
_HEAD_BYTES = 4096


def is_onnx(content: bytes, path: str) -> bool:
    """Goes by the first bytes. The name counts only where ONNX and a SavedModel begin alike."""
    if not re.match(_ONNX, content) or content[4:8] == b"TFL3":
        return False
    return path.lower().endswith(".onnx") or identify(content) == _IS_ONNX


def identify(content: bytes, path: str = "") -> str:
    """Says what a file is that holds no .tflite model, in words that follow its name."""
    if not content:
        return "is empty"
    is_text = b"\0" not in content[:_HEAD_BYTES]
    for pattern, description in _GENERATED if is_text else ():
        if re.search(pattern, content):
            return description
    for pattern, description in _KNOWN:
        if re.match(pattern, content[:_HEAD_BYTES], re.DOTALL):
            return description
    if not content.strip(b"\0"):
        return "holds only zero bytes, as a failed copy or download can leave. Get the file again"
    if len(content) < 8:
        return f"is cut off: it has only {len(content)} bytes"
    if path.lower().endswith(".onnx"):
        return "does not begin as an ONNX model does. Copy or export it again"
    if is_text:
        return "is not a .tflite model, nor a C array or a hex dump of one"
    return 'is not a .tflite model: it lacks the identifier "TFL3" at byte 4'
