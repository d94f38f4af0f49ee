"""From WAV files, through a front end and a network, to scores and accuracy."""

from pathlib import Path

import numpy as np
import pytest

from tests.export.project import Project, Shipped
from tests.support import needs
from tests.support.audio import write_wav
from tests.support.command import results, tmbench
from tests.support.graphs import graph, op, tensor
from tests.support.models import save
from tmbench.base.errors import InputError
from tmbench.check.reference import run_reference, run_references
from tmbench.loading import read_with_front_end
from tmbench.model.reader import read_model
from tmbench.options.inputs import AudioOptions

CLASSES = ("silence", "unknown", "yes", "no")
MAIN = """
#include "board.h"
#include "inputs.h"
#include "net.h"

int main(void) {
  for (size_t at = 0; at < sizeof net_inputs; at += 16000 * sizeof(int16_t)) {
    if (net_reset() != 0) return 1;
    copy(net_input(0).data, net_inputs + at, NET_INPUT0_BYTES);
    if (net_invoke() != 0) return 1;
    show("scores", net_output(0).data, NET_OUTPUT0_BYTES);
  }
  return net_self_test();
}
"""


@pytest.fixture(scope="module")
def pair():
    needs.wheel()
    names = ("audio_preprocessor_int8", "micro_speech_quantized")
    return [needs.shared(f"models/tflm/{name}.tflite") for name in names]


@pytest.fixture(scope="module")
def clips():
    """A second each: a hiss, and buzzes of gliding pitch that swell and fade."""
    rng, time = np.random.default_rng(0), np.arange(16000) / 16000
    found = [rng.normal(0, 30, 16000)]
    for pitch, glide, middle in (120, 60, 0.3), (300, -150, 0.5), (900, 2000, 0.7):
        phase = 2 * np.pi * (pitch * time + glide * time**2)
        buzz = sum(np.sin(n * phase) / n for n in range(1, 6))
        found.append(9000 * buzz * np.exp(-(((time - middle) / 0.12) ** 2)) + found[0])
    return np.array(found).astype(np.int16)


@pytest.fixture(scope="module")
def scores(pair, clips):
    """The wheel's scores for each clip, from running the two models one after the other."""
    front_end, network = map(read_model, pair)
    windows = [[(clip[n * 320 :][:480].tobytes(),) for n in range(49)] for clip in clips]
    features = run_references([(front_end, of_clip) for of_clip in windows])
    inputs = [(b"".join(row for (row,) in answer.outputs),) for answer in features]
    found = [
        np.frombuffer(data, np.int8).tolist() for (data,) in run_reference(network, inputs).outputs
    ]
    assert len(set(map(tuple, found))) == len(clips)
    return found


def test_wav_files_give_the_wheels_scores_and_an_accuracy(pair, clips, scores):
    needs.target("cortex_m_qemu")
    answers = [int(np.argmax(row)) for row in scores]
    labels = [*answers[:-1], (answers[-1] + 1) % 4]
    for number, (clip, label) in enumerate(zip(clips, labels, strict=True)):
        write_wav(f"clips/{CLASSES[label]}/{number}.wav", clip)
    (result,) = results(
        *("run", pair[1], "--front-end", pair[0], "-t", "cortex_m_qemu:cortex-m4"),
        *("--input", "clips", "--classes", ",".join(CLASSES), "--save-outputs", "out"),
    )
    assert result["verified"] == "exact"
    saved = [np.load(f"out/{CLASSES[label]}_{n}_output0.npy") for n, label in enumerate(labels)]
    assert [row.ravel().tolist() for row in saved] == scores
    assert result["accuracy"]["top1"] == 0.75
    (wrong,) = result["accuracy"]["wrong"]
    assert (wrong["name"], wrong["predicted"]) == (f"{CLASSES[labels[3]]}/3.wav", answers[3])


def test_an_export_of_the_pair_gives_them_in_one_firmware(pair, clips, scores):
    needs.target("cortex_m_qemu")
    tmbench(
        "export", pair[1], "--front-end", pair[0], "-t", "nrf52840", "-o", "out/net", "--name=net"
    )
    export = Shipped(Path("out/net"), None, clips.tobytes(), (), "int8")
    project = Project("m4", "gcc", export, main="wake.c")
    Path("wake.c").write_text(MAIN)
    project.build_with_make()
    assert [np.frombuffer(row, np.int8).tolist() for row in project.run()["scores"]] == scores


def joined(made, taken, **options):
    save(graph(op("NEG", [tensor([1, 4], "float32")], [made])), "front.tflite")
    output = tensor(taken.shape, "float32")
    network = save(graph(op("DEQUANTIZE" if taken.quantization else "ABS", [taken], [output])))
    options = {"front_end": "front.tflite", "hop": "3ms", "sample_rate": 1000} | options
    return read_with_front_end(network, AudioOptions(**options))


def test_windows_overlap_and_float_features_are_quantised():
    needs.wheel()
    model = joined(tensor([1, 4], "float32"), tensor([1, 2, 4], "int8", 0.5, 3))
    ((output,),) = run_reference(model, [(np.arange(7, dtype=np.float32).tobytes(),)]).outputs
    assert (-np.frombuffer(output, np.float32)).tolist() == [0, 1, 2, 3, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("taken", "options", "words"),
    [
        (tensor([1, 6], "float32"), {}, "not a row of those features"),
        (tensor([1, 4, 2], "float32"), {}, "not a row of those features"),
        (tensor([1, 8], "int16"), {}, "no scale"),
        (tensor([1, 8], "float32"), {"hop": "5ms"}, "audio would be skipped"),
        (tensor([1, 8], "float32"), {"hop": "2500us"}, "whole number"),
        (tensor([1, 8], "float32"), {"front_end": None}, "needs --front-end"),
    ],
)
def test_a_pair_that_does_not_fit_is_refused(taken, options, words):
    with pytest.raises(InputError, match=words):
        joined(tensor([1, 4], "float32"), taken, **options)
