"""Rewrites a model into one that TFLM runs correctly."""
