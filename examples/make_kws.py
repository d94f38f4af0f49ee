"""Writes the example model: `python examples/make_kws.py kws.tflite`.

It is an int8 depthwise-separable network for keyword spotting, from 49 frames of 10 MFCCs to 12
classes. It is untrained: it costs what a trained one costs, and it recognises nothing. Its weights
are seeded noise, normalised and calibrated as a converter would, so that no layer is saturated or
silent and the output depends on the input.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tmbench.model.graph import Array, Graph, Operator, Quantization, Subgraph, Tensor
from tmbench.model.writer import write_model

FRAMES, COEFFICIENTS, CHANNELS, BLOCKS, CLASSES = 49, 10, 64, 4, 12
CALIBRATION_SAMPLES = 32


def quantization(scales: Any, zero_point: int = 0, axis: int = 0) -> Quantization:
    exact = tuple(np.atleast_1d(scales).astype(np.float32).tolist())
    return Quantization(exact, (zero_point,) * len(exact), axis)


def covering(values: Array) -> Quantization:
    low, high = min(values.min(), 0), max(values.max(), 0)
    scale = (high - low) / 255
    return quantization(scale, round(-128 - low / scale))


def windows(values: Array, kernel: tuple[int, int], stride: int) -> Array:
    """[sample, y, x, channel, kernel y, kernel x], with SAME padding."""
    padding = [(0, 0)] * 4
    for axis, length in enumerate(kernel, start=1):
        total = max((values.shape[axis] - 1) // stride * stride + length - values.shape[axis], 0)
        padding[axis] = (total // 2, total - total // 2)
    view = sliding_window_view(np.pad(values, padding), kernel, axis=(1, 2))
    return np.asarray(view[:, ::stride, ::stride])


class Network:
    """A chain of layers, and the real values that the calibration samples give at its end."""

    def __init__(self) -> None:
        self.random = np.random.RandomState(0)
        self.tensors: list[Tensor] = []
        self.operators: list[Operator] = []
        self.values = self.random.uniform(-1, 1, (CALIBRATION_SAMPLES, FRAMES, COEFFICIENTS, 1))
        self.quantization = covering(self.values)
        self.tensors.append(Tensor("mfcc", "int8", (1, FRAMES, COEFFICIENTS, 1), self.quantization))

    def layer(
        self, name: str, op: str, values: Array, *constants: Tensor, **options: object
    ) -> None:
        first = len(self.tensors) - 1
        self.tensors += [
            *constants,
            Tensor(name, "int8", (1, *values.shape[1:]), self.quantization),
        ]
        last = len(self.tensors) - 1
        self.operators.append(Operator(op, tuple(range(first, last)), (last,), options))
        self.values = values

    def normalised(self, name: str, weights: Array, sums: Array, axis: int) -> tuple[Any, ...]:
        """Fold in a batch normalisation. Gives the layer's values, its weights and its bias."""
        by_channel = sums.reshape(-1, sums.shape[-1])
        gain = 1 / by_channel.std(axis=0)
        bias = -by_channel.mean(axis=0) * gain
        others = tuple(other for other in range(weights.ndim) if other != axis)
        peaks = np.abs(weights).max(axis=others, keepdims=True)
        integers = np.round(weights / peaks * 127).astype(np.int8)
        scales = peaks.ravel() * gain / 127
        bias_scales = scales * self.quantization.scales[0]
        return (
            sums * gain + bias,
            Tensor(
                f"{name}/weights",
                "int8",
                weights.shape,
                quantization(scales, axis=axis),
                integers.tobytes(),
            ),
            Tensor(
                f"{name}/bias",
                "int32",
                bias.shape,
                quantization(bias_scales),
                np.round(bias / bias_scales).astype(np.int32).tobytes(),
            ),
        )

    def convolution(
        self, name: str, kernel: tuple[int, int], stride: int = 1, depthwise: bool = False
    ) -> None:
        patches = windows(self.values, kernel, stride)
        weights = self.random.normal(size=(1 if depthwise else CHANNELS, *kernel, patches.shape[3]))
        formula = "nyxchw,ohwc->nyxc" if depthwise else "nyxchw,ohwc->nyxo"
        sums = np.einsum(formula, patches, weights, optimize=True)
        values, *constants = self.normalised(name, weights, sums, 3 if depthwise else 0)
        values = np.maximum(values, 0)
        self.quantization = covering(values)
        self.layer(
            name,
            "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D",
            values,
            *constants,
            padding="SAME",
            stride_h=stride,
            stride_w=stride,
            fused_activation_function="RELU",
            **({"depth_multiplier": 1} if depthwise else {}),
        )

    def pool(self) -> None:
        _, height, width, _ = self.values.shape
        self.layer(
            "pool",
            "AVERAGE_POOL_2D",
            self.values.mean(axis=(1, 2), keepdims=True),
            padding="VALID",
            filter_height=height,
            filter_width=width,
            stride_h=height,
            stride_w=width,
        )
        shape = np.array([1, CHANNELS], np.int32)
        constant = Tensor("flatten/shape", "int32", shape.shape, data=shape.tobytes())
        self.layer("flatten", "RESHAPE", self.values.reshape(-1, CHANNELS), constant)

    def classify(self) -> None:
        weights = self.random.normal(size=(CLASSES, CHANNELS))
        logits, *constants = self.normalised("logits", weights, self.values @ weights.T, 0)
        self.quantization = covering(1.5 * logits)  # few values were seen, so leave room
        self.layer("logits", "FULLY_CONNECTED", logits, *constants)
        self.quantization = quantization(1 / 256, -128)
        self.layer("probabilities", "SOFTMAX", logits, beta=1.0)


def keyword_spotter() -> Graph:
    network = Network()
    network.convolution("conv", (10, 4), stride=2)
    for block in range(1, BLOCKS + 1):
        network.convolution(f"block{block}/depthwise", (3, 3), depthwise=True)
        network.convolution(f"block{block}/pointwise", (1, 1))
    network.pool()
    network.classify()
    tensors = tuple(network.tensors)
    main = Subgraph(tensors, tuple(network.operators), (0,), (len(tensors) - 1,), "main")
    return Graph((main,), description="An untrained keyword-spotting network")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the untrained keyword-spotting example.")
    parser.add_argument("output", type=Path, metavar="OUT.tflite")
    output = parser.parse_args().output
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(write_model(keyword_spotter()))
