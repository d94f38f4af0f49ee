"""`convert --stream`: under the wheel, the streamed model equals the original on every window."""

from dataclasses import replace

import numpy as np
import pytest

import tmbench
from tests.support import command, needs
from tests.support.graphs import constant, graph, op, tensor
from tests.support.models import parsed
from tests.support.rig import Case, check
from tmbench.check.reference import run_references
from tmbench.converter.streaming import CannotStream, stream
from tmbench.model.graph import Signature
from tmbench.model.reader import read_model

WAKE_WORD = "models/mlperf_tiny/str_ww_ref_model.tflite"


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()


class Network:
    """Grows layer by layer. Time is axis 1 or 2 of tensors that have four."""

    def __init__(self, rng, type, shape, axis):
        self.rng, self.type, self.axis, self.operators = rng, type, axis, []
        self.last = self.source = self.like(shape)

    def like(self, shape):
        return tensor(shape, self.type, *(0.05, -3) * (self.type == "int8"))

    def weights(self, shape, fan_in):
        values, step = self.rng.integers(-127, 128, shape), 1 / (73 * np.sqrt(fan_in))
        is_float = self.type == "float32"
        return constant(values * step, "float32") if is_float else constant(values, "int8", step)

    def add(self, name, inputs, shape, **options):
        self.last = self.like(shape)
        self.operators.append(op(name, inputs, [self.last], **options))
        return self.last

    @property
    def length(self):
        return self.last.shape[self.axis]

    def resized(self, length):
        return [length if axis == self.axis else n for axis, n in enumerate(self.last.shape)]

    def slide(self, name, size, stride=1, dilation=1, padding="VALID", depth=None):
        source, other = self.last, 3 - self.axis
        across = min(int(self.rng.integers(1, 4)), source.shape[other]) if depth != "same" else 1
        reach = (size - 1) * dilation + 1
        shape = self.resized((self.length - (reach if padding == "VALID" else 1)) // stride + 1)
        shape[other] -= (across - 1) * (padding == "VALID")
        time, rest = "hw"[self.axis - 1], "hw"[other - 1]
        kernel = (size, across) if self.axis == 1 else (across, size)
        options = {"padding": padding, f"stride_{time}": stride, f"stride_{rest}": 1}
        if "POOL" in name:
            options |= {"filter_height": kernel[0], "filter_width": kernel[1]}
            return self.add(name, [source], shape, **options)
        options |= {f"dilation_{time}_factor": dilation, f"dilation_{rest}_factor": 1}
        if name == "CONV_2D":
            shape[3] = source.shape[3] if depth == "same" else int(self.rng.integers(2, 9))
            stored = (shape[3], *kernel, source.shape[3])
        else:
            stored, options["depth_multiplier"] = (1, *kernel, shape[3]), 1
        weights = self.weights(
            stored, size * across * (source.shape[3] if name == "CONV_2D" else 1)
        )
        bias = constant(np.ones(shape[3]), "float32" if self.type == "float32" else "int32")
        return self.add(name, [source, weights, bias], shape, **options)

    def cut(self, source, start, length):
        starts = [start * (axis == self.axis) for axis in range(4)]
        shape = [length if axis == self.axis else n for axis, n in enumerate(source.shape)]
        return self.add(
            "SLICE", [source, constant(starts, "int32"), constant(shape, "int32")], shape
        )

    def pad_before(self, count):
        amounts = constant([[count * (axis == self.axis), 0] for axis in range(4)], "int32")
        self.add("PAD", [self.last, amounts], self.resized(self.length + count))

    def residual(self, size, dilation, causal):
        skipped, reach = self.last, (size - 1) * dilation
        if causal:
            self.pad_before(reach)
        branch = self.slide("CONV_2D", size, dilation=dilation, depth="same")
        if not causal:
            skipped = self.cut(skipped, int(self.rng.integers(reach + 1)), self.length)
        self.add("ADD", [skipped, branch], branch.shape)

    def head(self, kind):
        if kind == "mean":
            self.add("MEAN", [self.last, constant([1, 2], "int32")], [1, self.last.shape[3]])
        elif kind == "last":
            self.cut(self.last, self.length - 1, 1)
        if kind != "sequence":
            size = self.last.size
            self.add("RESHAPE", [self.last, constant([1, size], "int32")], [1, size])
            self.add("FULLY_CONNECTED", [self.last, self.weights((5, size), size), None], [1, 5])
        return graph(*self.operators)


def random_network(seed):
    rng = np.random.default_rng(seed)
    axis, across = int(rng.integers(1, 3)), int(rng.choice([1, 1, 6]))
    shape = [1, across, across, int(rng.integers(1, 5))]
    shape[axis] = int(rng.integers(40, 70))
    net = Network(rng, "float32" if seed % 4 == 3 else "int8", shape, axis)
    net.slide("CONV_2D", 3)
    for _ in range(rng.integers(2, 6)):
        size, stride, dilation = (int(rng.integers(1, top)) for top in (5, 4, 4))
        kind = rng.choice(
            ["CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D", *"rrcst"]
        )
        if net.length < 14:
            break
        if kind in ("r", "c"):
            net.residual(size, dilation, causal=kind == "c")
        elif kind == "s":
            net.slide("CONV_2D", size, padding="SAME")
        elif kind == "t":
            net.add("RELU", [net.last], net.last.shape)
        else:
            net.slide(kind, size, stride, dilation if stride == 1 and "CONV" in kind else 1)
    return net.head(rng.choice(["mean", "dense", "last", "sequence"])), axis


def slid(original, result, found, windows, seed=0):
    """Cuts one random signal into samples for both models, and returns each with its samples."""
    (whole,), (part,), axis = original.inputs, result.inputs, found.axis
    size, step = whole.shape[axis], part.shape[axis]
    fill = -(-size // step)
    shape = [(fill + windows) * step if at == axis else n for at, n in enumerate(whole.shape)]
    signal = np.random.default_rng(seed).integers(-128, 128, shape)
    signal = (signal / 64 if whole.type == "float32" else signal).astype(whole.dtype)
    ends = range(step, (fill + windows) * step, step)
    return [
        (
            parsed(model),
            [(signal.take(range(e - n, e), axis).tobytes(),) for e in at],
        )
        for model, n, at in ((original, size, ends[fill - 1 :]), (result, step, ends))
    ]


def assert_equal_on_every_window(pairs, windows):
    """Returns how many different outputs each original gave. One alone would show little."""
    answers = run_references([each for pair in pairs for each in pair])
    for number, (expected, given) in enumerate(zip(answers[::2], answers[1::2], strict=True)):
        assert not (expected.unavailable or given.unavailable), number
        assert len(expected.outputs) == windows
        assert given.outputs[-windows:] == expected.outputs, number
    return [len(set(expected.outputs)) for expected in answers[::2]]


@pytest.mark.parametrize("seeds", [range(80), pytest.param(range(80, 800), marks=pytest.mark.full)])
def test_random_networks(seeds):
    pairs, steps = [], set()
    for original, axis in map(random_network, seeds):
        result, found = stream(original, axis)
        assert found.macs_per_step < found.macs_per_window
        pairs.append(slid(original, result, found, 30))
        steps.add(found.frames_per_step)
    assert np.median(assert_equal_on_every_window(pairs, 30)) > 25 and steps >= {1, 2, 3, 4}


def test_the_built_in_runtime_runs_them_as_tflm_does():
    cases = []
    for original, axis in map(random_network, range(8)):
        result, found = stream(original, axis)
        _, (_, samples) = slid(original, result, found, 2)
        dtype = result.inputs[0].dtype
        cases.append(Case(result, [[np.frombuffer(data, dtype)] for (data,) in samples]))
    check(cases)


def test_causal_padding_that_the_last_step_never_sees_is_streamed():
    net = Network(np.random.default_rng(0), "int8", [1, 1, 64, 8], 2)
    for dilation in (1, 2, 4, 8):
        net.residual(3, dilation, causal=True)
    original = net.head("last")
    result, found = stream(original)
    assert (found.axis, found.frames_per_step) == (2, 1)
    assert found.macs_per_step < found.macs_per_window / 50
    assert_equal_on_every_window([slid(original, result, found, 100)], 100)


def test_the_wake_word_on_a_thousand_windows():
    needs.target("stm32l4r5zi")
    original = needs.shared(WAKE_WORD)
    assert "--stream" in command.tmbench("analyze", original).stdout
    said = " ".join(
        command.tmbench("convert", original, "-o", "s.tflite", "--stream").stdout.split()
    )
    assert "1 frame" in said and "30 frames" in said
    graphs = read_model(str(original)).graph, read_model("s.tflite").graph
    (different,) = assert_equal_on_every_window([slid(*graphs, stream(graphs[0])[1], 1000)], 1000)
    assert different > 1
    result = tmbench.run("s.tflite", target="stm32l4r5zi")
    assert result.verified == "exact" and result.cycles.total <= 125_000


def test_a_flat_input_is_cut_into_the_frames_of_its_reshape():
    (path,) = needs.shared().glob("*models/**/cnn_s_quantized.tflite")
    original = read_model(str(path)).graph
    result, found = stream(original)
    assert (found.frames_per_window, found.frames_per_step) == (49, 2)
    assert result.inputs[0].shape == (1, 20)
    assert_equal_on_every_window([slid(original, result, found, 20)], 20)


def test_a_signature_that_names_a_tensor_which_is_no_output_does_no_harm():
    net = Network(np.random.default_rng(0), "int8", [1, 1, 64, 8], 2)
    net.residual(3, 1, causal=True)
    original = net.head("last")
    (source,), (output,) = original.main.inputs, original.main.outputs
    stale = Signature("serving_default", 0, {"x": source}, {"y": output, "cut off": source})
    result, _ = stream(replace(original, signatures=(stale,)))
    assert result.signatures[0].outputs == {"y": result.main.outputs[0]}


def test_padding_in_time_is_refused_with_its_layer():
    model = read_model(str(needs.shared("models/mlperf_tiny/kws_ref_model.tflite")))
    with pytest.raises(CannotStream, match=r"layer 0 \(CONV_2D\) pads the window in time"):
        stream(model.graph)
    said = command.tmbench("convert", model.path, "-o", "s.tflite", "--stream", expect=2).stderr
    assert "layer 0 (CONV_2D)" in said
