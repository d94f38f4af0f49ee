"""Paths and names that cannot be used get an error that says so in plain words."""

import json
from pathlib import Path

import pytest

from tests.support import command, needs
from tests.support.models import dense, save
from tmbench.base.errors import InputError
from tmbench.hardware.target import load_target
from tmbench.loading import open_model

HOST = 'architecture = "host"\n'
CHIP = 'core = "cortex-m4"\nclock = "64MHz"\nbanks.ram.size = "64K"\n'
LIKE = 'like = "nrf52840"\n'


def calibrate(given):
    return command.tmbench("calibrate", given, "-t", "nrf52840", "-o", "out.toml", expect=2).stderr


@pytest.mark.parametrize("path", ["a\0.tflite", "gone.tflite"])
def test_a_stored_result_whose_model_cannot_be_opened(path):
    result = {"status": "passed", "unit": "cycles", "ticks": {"median": 1000}}
    result["model"] = {"name": "a", "path": path}
    Path("board.json").write_text(json.dumps({"schema": 1, "results": [result]}))
    assert "is not there. Give MODEL=board.json" in " ".join(calibrate("board.json").split())


@pytest.mark.parametrize("path", ["a\0.tflite", "a\ud800.tflite"])
def test_a_model_path_that_no_file_can_have(path):
    with pytest.raises(InputError, match="no file's name can hold"):
        open_model(path)


@pytest.mark.parametrize(
    ("given", "words"),
    [("=1ms", "names no model"), ("", "names no model"), ("a.tflite=", "needs its measured time")],
)
def test_half_of_a_measured_time(given, words):
    assert words in calibrate(given)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HOST + r'sources = ["a\u0000.cc"]', "'sources' holds a null character"),
        (HOST + r'simulators.own.command = ["\u0000"]', "'simulators' holds a null character"),
        (HOST + 'defines."A B" = 1', "'A B' cannot be the name of a macro"),
        (HOST + "regions.2nd = { origin = 0, size = 8 }", "'2nd' cannot be the name of a region"),
        (CHIP + 'banks.my-ram.size = "4K"', "'my-ram' cannot be the name of a bank"),
        (LIKE + 'banks."my ram".size = "4K"', "'my ram' cannot be the name of a bank"),
        (CHIP + 'caches.l-1 = { holds = "both", size = 64, line = 16 }', "name of a cache"),
        (LIKE + 'npu = { accelerator = "u55", clock = "1MHz" }', 'as in "ethos-u55-128"'),
    ],
)
def test_a_bad_name_in_a_target_or_chip_file(text, words):
    Path("mine.toml").write_text(text)
    with pytest.raises(InputError, match=f"mine.toml: .*{words}"):
        load_target("mine.toml")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("model.onnx", bytes(300), "holds only zero bytes"),
        ("model.tflite", bytes(300), "holds only zero bytes"),
        ("model.onnx", bytes(range(256)), "does not begin as an ONNX model does"),
    ],
)
def test_a_model_file_that_holds_no_model(name, content, words):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=words):
        open_model(name)


def test_export_prints_control_characters_in_names_as_escapes():
    needs.target("nrf52840")
    Path("chip.toml").write_text('like = "nrf52840"\nname = "my\\nchip"\n')
    done = command.tmbench(
        "export", save(dense((8, 4)), "my\nnet.tflite"), "-t", "chip.toml", "-o", "out"
    )
    assert "my\\nnet: " in done.stderr
    assert "my\\nchip" in done.stdout
    assert "my\n" not in done.stdout + done.stderr
