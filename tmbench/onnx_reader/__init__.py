"""Turns an ONNX file into an ordinary .tflite model, and checks it against onnxruntime.

`conversion.py` runs the steps in order: `document` reads the file, `probing` finds its shapes and
constants, `translation` makes a Net of it, `rewriting` makes the model, and `checking` compares the
two. Nothing outside this package knows ONNX.
"""
