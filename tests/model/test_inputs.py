"""The user's own samples and labels."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support import needs
from tests.support.command import results
from tests.support.graphs import graph, op, tensor
from tests.support.models import dense, save
from tmbench.base.errors import InputError
from tmbench.model.samples.inputs import load_samples, random_sample
from tmbench.options.inputs import InputOptions
from tmbench.options.job import Job


def passing(shape, type="int8", scale=0.5, zero=3):
    """Makes a model whose output is its input."""
    steps = (scale, zero) if type == "int8" else ()
    return graph(op("RESHAPE", [tensor(shape, type, *steps)], [tensor(shape, type, *steps)]))


def loaded(model, *inputs, **options):
    samples = load_samples(model, Job(model="", input=inputs, **options), 1).data
    return [
        [
            np.frombuffer(data, t.dtype).tolist()
            for data, t in zip(sample, model.inputs, strict=True)
        ]
        for sample in samples
    ]


def test_the_random_input_is_tflm_benchmarks():
    first = bytes([163, 134, 26, 42, 68, 50, 20, 102])
    assert random_sample(passing([8])) == (first,)
    floats = passing([2], "float32")
    assert random_sample(floats, raw=True) == (first,)
    assert loaded(floats) == [[pytest.approx([163 / 127.5 - 1, 134 / 127.5 - 1], abs=1e-6)]]
    assert loaded(floats, seed=1) != loaded(floats)


def test_real_values_are_quantised_and_stored_ones_pass():
    np.save("real.npy", [[1.0, -1.25, 500.0]])
    np.save("stored.npy", np.array([1, 2, 3], np.int8))
    Path("raw.bin").write_bytes(bytes([1, 2, 255]))
    found = loaded(passing([1, 3]), "real.npy", "stored.npy", "raw.bin")
    assert found == [[[5, 0, 127]], [[1, 2, 3]], [[1, 2, -1]]]
    assert loaded(passing([1, 3]), "real.npy", mean=(1,), scale=(2,)) == [[[3, -6, 127]]]


def test_images():
    Image.fromarray(np.array([[[0, 128, 255]]], np.uint8)).save("pixel.PNG")
    assert loaded(passing([1, 1, 1, 3]), "pixel.PNG") == [[[-128, 0, 127]]]
    floats = passing([1, 1, 1, 3], "float32")
    assert loaded(floats, "pixel.PNG", mean=(128,), scale=(0.5,)) == [[[-64, 0, 63.5]]]
    with pytest.raises(InputError, match="--scale 1/255"):
        loaded(floats, "pixel.PNG")


def test_several_inputs_by_name_position_or_archive():
    a, b = (tensor([1], "float32", name=name) for name in "ab")
    model = graph(op("SUB", [a, b], [tensor([1], "float32")]))
    np.save("one.npy", [1.0])
    np.save("two.npy", [2.0])
    np.savez("both.npz", b=[2.0], a=[1.0])
    for inputs in (["b=two.npy", "0=one.npy"], ["one.npy", "two.npy"], ["both.npz"]):
        assert loaded(model, *inputs) == [[[1], [2]]]
    with pytest.raises(InputError, match="Input 1 was not given"):
        loaded(model, "one.npy")


@pytest.mark.parametrize(
    ("values", "words"),
    [(np.zeros(4), r"shape \[4\].*int8 \[1, 3\]"), (np.zeros(3, np.int64), "holds int64")],
)
def test_a_wrong_shape_or_type_is_named(values, words):
    np.save("input.npy", values)
    with pytest.raises(InputError, match=words):
        loaded(passing([1, 3]), "input.npy")


def test_integers_of_the_inputs_type_go_in_unchanged_whatever_the_scale():
    a, b = tensor([2], "float32"), tensor([2], "int8", 1.0)
    model = graph(op("NEG", [a], [tensor([2], "float32")]), op("ABS", [b], [tensor([2])]))
    np.save("real.npy", np.array([255, 0], np.float32))
    np.save("stored.npy", np.array([100, -7], np.int8))
    np.savez("stored.npz", np.array([100, -7], np.int8))
    Path("stored.bin").write_bytes(bytes([100, 249]))
    for stored in ("stored.npy", "1=stored.npz", "stored.bin"):
        assert loaded(model, "real.npy", stored, scale=(1 / 255,)) == [[[1, 0], [100, -7]]]
    job = Job(model="", input=("real.npy", "stored.npy"), mean=(1,))
    assert "not applied to the int8 values" in load_samples(model, job, 1).notes[0]


def ink(mode):
    """A clear pixel that hides black, a black one, and one that is half clear."""
    pixels = np.array([[[0, 0, 0, 0], [0, 0, 0, 255], [0, 0, 0, 128]]], np.uint8)
    return Image.fromarray(pixels).convert(mode)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("name", "image"),
    [("a.png", ink("RGBA")), ("a.png", ink("LA")), ("a.png", ink("P")), ("a.tif", ink("RGBA"))],
)
def test_transparent_pixels_get_a_white_background(name, image, channels):
    image.save(name)
    expected = np.repeat([127, -128, -1], channels).tolist()
    assert loaded(passing([1, 1, 3, channels]), name) == [[expected]]


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_a_colour_that_stands_for_clear_is_white(name):
    Image.fromarray(np.array([[0, 50]], np.uint8)).save(name, transparency=0)
    assert loaded(passing([1, 1, 2, 1]), name) == [[[127, -78]]]


def test_an_input_with_four_channels_keeps_the_alpha():
    ink("RGBA").save("a.png")
    assert loaded(passing([1, 1, 3, 4]), "a.png")[0][0][3::4] == [-128, 127, 0]


def test_resizing_is_asked_for_and_named():
    Image.fromarray(np.array([[0, 0, 40, 80, 80, 200]] * 2, np.uint8)).save("wide.png")
    model = passing([1, 1, 1, 1], "float32")
    with pytest.raises(InputError, match=r"6 wide and 2 high.*--resize"):
        loaded(model, "wide.png", scale=(1,))
    assert loaded(model, "wide.png", scale=(1,), resize="area") == [[[67]]]
    assert loaded(model, "wide.png", scale=(1,), resize="nearest") == [[[80]]]
    assert loaded(model, "wide.png", scale=(1,), resize="crop") == [[[55]]]
    job = Job(model="", input=("wide.png",), scale=(1,), resize="lanczos")
    assert "Lanczos" in load_samples(model, job, 1).notes[0]


def test_a_folder_gives_accuracy_and_outputs_from_the_target():
    needs.wheel()
    needs.target("cortex_m_qemu")
    Path("set").mkdir()
    for number, scores in enumerate(np.eye(3)[[0, 1, 2, 2]]):
        np.save(f"set/s{number}.npy", scores * 4)
    Path("labels.txt").write_text("0\n1\n2\n0\n")
    arguments = ["run", save(passing([1, 3])), "-t", "cortex_m_qemu", "--input", "set"]
    arguments += ["--labels", "labels.txt"]
    (result,) = results(
        *arguments, "--save-outputs", "out", "--dequantize", "--min-accuracy", "75%"
    )
    assert [result["accuracy"][key] for key in ("top1", "correct", "samples")] == [0.75, 3, 4]
    assert np.load("out/s1_output0.npy").tolist() == [[0, 4, 0]]
    (result,) = results(*arguments, "--min-accuracy", "76%", expect=1)
    assert "under the floor" in result["failures"][0]


def test_low_bytes_are_those_that_libcxx_takes():
    # The C++ standard gives the 10,000th number of a std::mt19937 with its default seed.
    model, number = dense((10_000, 1)), 4123659995
    for low, byte in ((False, number >> 24), (True, number & 255)):
        (sample,) = load_samples(model, InputOptions(seed=5489, low_bytes=low), 1).data
        assert sample[0][-1] == byte
