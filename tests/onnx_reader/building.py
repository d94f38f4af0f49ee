"""Small ONNX models for the tests, and their answers in onnxruntime and in TFLM."""

import importlib.util
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tests.support import needs

if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
    import os

    import pytest

    if not os.environ.get("CI"):
        pytest.skip("the extra tmbench[onnx] is missing", allow_module_level=True)

import onnx
import onnxruntime
from onnx import helper, numpy_helper

from tmbench.check.reference import run_references
from tmbench.onnx_reader import runtime, runtime_child
from tmbench.onnx_reader.probing import probe
from tmbench.onnx_reader.rewriting import rewritten
from tmbench.onnx_reader.translation import translate


@dataclass
class Maker:
    """Collects one model. Arrays among a node's inputs become constants."""

    random: np.random.Generator
    opset: int = 17
    nodes: list = field(default_factory=list)
    constants: list = field(default_factory=list)
    feed: dict = field(default_factory=dict)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high, count=None):
        """Picks integers from `low` to `high`, both included."""
        return self.random.integers(low, high + 1, count).tolist()

    def since(self, oldest):
        self.opset = self.between(oldest, 24)

    def shape(self, least=1, most=5):
        return self.between(1, 4, self.between(least, most))

    def floats(self, shape, low=-2, high=2):
        return np.asarray(self.random.uniform(low, high, shape), np.float32)

    def input(self, values):
        name = f"input{len(self.feed)}"
        self.feed[name] = np.asarray(values)
        return name

    def scrambled(self, values):
        """An input that lies in memory in a random order of axes."""
        order = self.random.permutation(values.ndim)
        if values.ndim < 2 or self.pick(0, 0, 1):
            return self.input(values)
        name = self.input(np.ascontiguousarray(values.transpose(order)))
        return self.node("Transpose", name, perm=np.argsort(order).tolist())

    def x(self, shape, low=-2, high=2):
        return self.scrambled(self.floats(shape, low, high))

    def either(self, values):
        return values if self.pick(0, 1) else self.scrambled(values)

    def node(self, op, *inputs, outputs=1, name=None, **attributes):
        names = []
        for given in inputs:
            if not isinstance(given, str | None):
                values = np.asarray(given, np.int64 if isinstance(given, list | int) else None)
                self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
                given = self.constants[-1].name
            names.append(given or "")
        made = [f"v{len(self.nodes)}_{at}" for at in range(outputs)]
        domain, _, op = op.rpartition(".")
        name = name or f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, made, name, domain=domain, **attributes))
        return made[0] if outputs == 1 else made

    def model(self, outputs):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in self.feed.items()
        ]
        names = [outputs] if isinstance(outputs, str) else outputs
        results = [onnx.ValueInfoProto(name=name) for name in names]
        graph = helper.make_graph(self.nodes, "test", inputs, results, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def save(self, outputs, path="model.onnx"):
        Path(path).write_bytes(self.model(outputs).SerializeToString())
        return path


def maker(seed=0, opset=17):
    return Maker(np.random.default_rng(seed), opset)


def in_this_process(monkeypatch):
    """Runs onnxruntime without a child process, which takes far longer than a small model does."""
    monkeypatch.setattr(runtime, "_ask", lambda request, seconds: runtime_child.answer(request))


def translated(model):
    probed = probe(model, ())
    return rewritten(translate(probed), probed.outputs, "model.onnx").model


def operators(model):
    return [operator.name for operator in model.graph.main.operators]


def in_onnxruntime(model, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def in_tflm(pairs):
    """For each converted model and its feed by name: the outputs, or why there are none."""
    needs.wheel()
    cases = [
        (model, [[feed[t.name].astype(t.dtype).tobytes() for t in model.graph.inputs]])
        for model, feed in pairs
    ]
    return [
        found.unavailable
        or found.wrong
        or [
            np.frombuffer(data, tensor.dtype).reshape(tensor.shape)
            for tensor, data in zip(model.graph.outputs, found.outputs[0], strict=True)
        ]
        for (model, _), found in zip(cases, run_references(cases), strict=True)
    ]
