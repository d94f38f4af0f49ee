"""Reading, writing and describing .tflite models."""
