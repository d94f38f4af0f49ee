"""Where the layers with weights keep their tensors. The weights are always input 1."""

from typing import NamedTuple


class WeightedLayer(NamedTuple):
    source: int  # the position of the activations among the inputs
    bias: int  # the position of the bias among the inputs
    channel_axis: int  # the axis of the weights that runs over the output channels


WEIGHTED = {
    "CONV_2D": WeightedLayer(0, 2, 0),
    "DEPTHWISE_CONV_2D": WeightedLayer(0, 2, 3),
    "FULLY_CONNECTED": WeightedLayer(0, 2, 0),
    "TRANSPOSE_CONV": WeightedLayer(2, 3, 0),
}
