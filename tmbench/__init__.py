"""tmbench: what a .tflite model costs on a microcontroller."""

__version__ = "0.1.0"
