"""Random networks that are narrow at both ends and wide between, so that rows pay."""

import math

import numpy as np

from tests.kernels import layers
from tests.kernels.layers import pick
from tests.support.graphs import constant, graph, op, tensor


class Network:
    def __init__(self, rng, kind):
        self.rng, self.kind, self.operators = rng, kind, []
        self.type = layers.KINDS[kind].activations

    def add(self, name, inputs, output, **options):
        self.operators.append(op(name, inputs, [output], **options))
        return output

    def fresh(self, shape, deviation=1.0):
        return layers.activations(self.rng, shape, self.type, deviation)

    def like(self, source, shape):
        if source.quantization is None:
            return tensor(shape, source.type)
        steps = source.quantization
        return tensor(shape, source.type, steps.scales[0], steps.zero_points[0])

    def convolution(
        self, source, channels=None, strides=(1, 1), padding="SAME", taps=None, dilates=True
    ):
        rng, depthwise = self.rng, channels is None
        taps = taps or pick(rng, (1, 1), (3, 3), (3, 3), tuple(rng.integers(1, 6, 2).tolist()))
        dilations = pick(rng, (1, 1), (1, 1), (1, 1), (2, 1), (2, 3)) if dilates else (1, 1)
        sizes = zip(source.shape[1:3], taps, dilations, strict=True)
        if any(size <= (count - 1) * step for size, count, step in sizes):
            padding = "SAME"
        name, (_, weights, _), (output,), _, options = layers.convolution(
            *(rng, self.kind, source.shape, channels or source.shape[3]),
            *(taps, strides, dilations, padding),
            depthwise=depthwise,
            activation=pick(rng, "NONE", "NONE", "RELU"),
        )
        bias = layers.bias(rng, output.shape[3], layers.KINDS[self.kind].bias, source, weights)
        return self.add(name, [source, weights, bias], output, **options)

    def width(self):
        return pick(self.rng, 8, 16, int(self.rng.integers(5, 20)))

    def strides(self):
        return pick(self.rng, (1, 1), (1, 1), (2, 2), (2, 1), (3, 2))

    def window(self, source):
        channels = pick(self.rng, None, self.width())
        return self.convolution(source, channels, self.strides(), pick(self.rng, "SAME", "VALID"))

    def pool(self, source):
        _, height, width, channels = source.shape
        size = [min(int(self.rng.integers(1, 5)), length) for length in (height, width)]
        strides, padding = self.strides(), pick(self.rng, "SAME", "VALID")
        spans = size if padding == "VALID" else (1, 1)
        shape = [(n - w) // s + 1 for n, w, s in zip((height, width), spans, strides, strict=True)]
        name = pick(self.rng, "MAX_POOL_2D", "AVERAGE_POOL_2D")
        return self._pool(name, source, [1, *shape, channels], size, strides, padding)

    def _pool(self, name, source, shape, size, strides=(1, 1), padding="VALID"):
        options = {"filter_height": size[0], "filter_width": size[1], "padding": padding}
        options |= {"stride_h": strides[0], "stride_w": strides[1]}
        return self.add(name, [source], self.like(source, shape), **options)

    def pad(self, source):
        margins = np.zeros((4, 2), int)
        margins[1:3] = self.rng.integers(0, 3, (2, 2))
        output = self.like(source, source.shape + margins.sum(axis=1))
        return self.add("PAD", [source, constant(margins, "int32")], output)

    def residual(self, source):
        branch = self.convolution(self.convolution(source, self.width()), source.shape[3])
        pair = pick(self.rng, [source, branch], [branch, source])
        return self.add(pick(self.rng, "ADD", "SUB"), pair, self.fresh(source.shape, 2))

    def projected(self, source):
        """Two branches that both stride, as in a ResNet."""
        channels, strides = self.width(), self.strides()
        long = self.convolution(self.convolution(source, channels, strides), channels)
        short = self.convolution(source, channels, strides, taps=(1, 1))
        return self.add("ADD", [short, long], self.fresh(long.shape, 2))

    def concatenation(self, source):
        branch = self.convolution(source, self.width())
        name, inputs, _, _, options = self.operators.pop()
        branch = self.add(name, inputs, self.like(source, branch.shape), **options)
        shape = (*source.shape[:3], source.shape[3] + branch.shape[3])
        return self.add("CONCATENATION", [source, branch], self.like(source, shape), axis=3)

    def activation(self, source):
        return self.add("LEAKY_RELU", [source], self.fresh(source.shape), alpha=0.3)

    def scaled(self, source):
        """By a second input of the model, which is read whole."""
        factors = self.fresh([1, 1, 1, source.shape[3]])
        return self.add("MUL", [source, factors], self.fresh(source.shape))

    def renamed(self, source):
        _, height, width, channels = source.shape
        shape = [1, height, channels, width] if width > 4 else source.shape
        return self.add("RESHAPE", [source, constant(shape, "int32")], self.like(source, shape))

    def tapped(self, source):
        """A side output, such as a detector's head."""
        self.convolution(source, 1)
        return source

    def dense(self, source, channels):
        """A fully connected layer on all of the source, in one of the three ways to write that."""
        rng, depth = self.rng, math.prod(source.shape)
        how = pick(rng, "flattened", "as it is", "convolution")
        if how == "convolution":
            return self.convolution(
                source, channels, padding="VALID", taps=source.shape[1:3], dilates=False
            )
        if how == "flattened":
            flat = self.like(source, [1, depth])
            source = self.add("RESHAPE", [source, constant([1, depth], "int32")], flat)
        name, (_, weights, _), (output,), _, options = layers.fully_connected(
            rng, self.kind, 1, depth, channels
        )
        bias = layers.bias(rng, channels, layers.KINDS[self.kind].bias, source, weights)
        return self.add(name, [source, weights, pick(rng, bias, bias, None)], output, **options)

    def ending(self, source):
        channels, how = source.shape[3], self.rng.integers(4)
        axes = constant([1, 2], "int32")
        if how == 3 and self.type == "int8":
            return self.add("REDUCE_MAX", [source, axes], self.like(source, [1, channels]))
        if how == 0:
            name = pick(self.rng, "AVERAGE_POOL_2D", "MAX_POOL_2D")
            return self._pool(name, source, [1, 1, 1, channels], source.shape[1:3])
        if how == 1:
            return self.add("MEAN", [source, axes], self.fresh([1, channels]), keep_dims=False)
        return self.convolution(source, 2, self.strides())


def random_network(seed, kind="int8"):
    rng = np.random.default_rng(seed)
    network = Network(rng, kind)
    height, width = int(rng.integers(17, 49)), int(rng.integers(3, 14))
    if rng.random() < 0.15:  # a signal
        height, width = 1, 4 * height
    source = network.fresh([1, height, width, int(rng.integers(1, 4))])
    if kind == "int8" and rng.random() < 0.2:
        source = network.add("QUANTIZE", [tensor(source.shape, "float32")], source)
    source = network.convolution(source, network.width())
    blocks = [network.window] * 3 + [network.pool, network.pad, network.residual]
    blocks += [network.projected, network.concatenation, network.activation, network.scaled]
    blocks += [network.renamed, network.tapped]
    for _ in range(rng.integers(1, 5)):
        source = pick(rng, *blocks)(source)
    assert math.prod(network.ending(source).shape)
    return graph(*network.operators)
