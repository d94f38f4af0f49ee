"""What a model uses that older versions of TFLM lack.

Each date is that of the commit that added the feature to tensorflow/tflite-micro's reference
kernels. The tables start in the middle of 2023.
"""

from collections.abc import Iterator

from tmbench.analysis.records import Feature
from tmbench.model.compression import compression_format
from tmbench.model.graph import ABSENT, Model, Operator, Subgraph

_OPERATORS = {
    "EMBEDDING_LOOKUP": "2023-07-26",
    "SignalPCAN": "2023-08-23",
    "BATCH_MATMUL": "2023-09-06",
    "REVERSE_V2": "2025-07-10",
    "REDUCE_MIN": "2025-08-05",
    "TFLM_DECODE": "2025-10-17",
    "DYNAMIC_UPDATE_SLICE": "2025-11-10",
    "REDUCE_ALL": "2026-01-08",
}
# By the type of the operator's first input.
_TYPES = {
    ("int16", "DEPTHWISE_CONV_2D"): "2023-08-01",
    ("int32", "DIV"): "2023-10-02",
    ("uint32", "CAST"): "2023-10-02",
    ("int16", "EXPAND_DIMS"): "2024-05-24",
    ("int16", "MAXIMUM"): "2024-09-09",
    ("int16", "MINIMUM"): "2024-09-09",
    ("int16", "RELU6"): "2024-09-26",
    ("int16", "TRANSPOSE"): "2025-03-17",
    ("int16", "UNPACK"): "2025-03-17",
    ("int16", "RELU"): "2025-03-21",
    ("int32", "SUB"): "2025-06-04",
    ("int16", "PRELU"): "2025-09-09",
}
_PER_CHANNEL_DENSE = Feature(what="per-channel weights in FULLY_CONNECTED", since="2024-09-27")
_COMPRESSION = Feature(what="compressed weights", since="2024-12-10")


def recent_features(model: Model) -> tuple[Feature, ...]:
    """Lists the model's features that only a recent TFLM has, the newest first."""
    found = {
        feature
        for subgraph in model.graph.subgraphs
        for operator in subgraph.operators
        for feature in _of_operator(subgraph, operator)
    }
    if compression_format(model) == "metadata":
        found.add(_COMPRESSION)
    return tuple(sorted(found, key=lambda feature: (feature.since, feature.what), reverse=True))


def _of_operator(subgraph: Subgraph, operator: Operator) -> Iterator[Feature]:
    name = operator.name
    inputs = [subgraph.tensors[index] for index in operator.inputs if index != ABSENT]
    if since := _OPERATORS.get(name):
        yield Feature(what=name, since=since)
    if inputs and (since := _TYPES.get((inputs[0].type, name))):
        yield Feature(what=f"{inputs[0].type} {name}", since=since)
    if name == "FULLY_CONNECTED" and len(inputs) > 1:
        steps = inputs[1].quantization
        if steps and len(steps.scales) > 1:
            yield _PER_CHANNEL_DENSE
