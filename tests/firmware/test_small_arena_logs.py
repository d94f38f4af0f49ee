"""A log in which TFLM found its arena too small gets advice on the size."""

import re

import pytest

from tests.support import needs
from tmbench.firmware.log import LogError, parse_log


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (
            "Failed to resize buffer. Requested: 19000, available 12000, missing: 7000",
            "7,000 are missing. Enlarge the arena by 8,024 bytes:",
        ),
        (
            "Arena size is too small for all buffers. Needed 900 but only 500 was available.",
            "400 are missing",
        ),
        (
            "Failed to allocate tail memory. Requested: 96, available 40, missing: 56",
            "56 bytes short.*does not tell the size",
        ),
    ],
)
def test_a_small_arena_is_explained(line, words):
    with pytest.raises(LogError, match=f"arena is too small.*{words}"):
        parse_log(f"boot\n{line}\nallocation failed\n".encode())
    ran_later = parse_log(f"{line}\nCONV_2D took 9 us\nSOFTMAX took 8 us\n".encode())
    assert ran_later.inferences == (17_000,)


@pytest.mark.parametrize("name", ["kws_ref_model", "vww_96_int8", "pretrainedResnet_quant"])
def test_tflm_runs_in_the_arena_that_is_advised(name, capfd):
    needs.wheel()
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    model = str(needs.shared(f"models/mlperf_tiny/{name}.tflite"))
    small = {"kws_ref_model": 20_000, "vww_96_int8": 80_000}.get(name, 30_000)
    with pytest.raises(RuntimeError):
        Interpreter.from_file(model, arena_size=small)
    log = f"Configured arena size = {small}\n{''.join(capfd.readouterr())}"
    with pytest.raises(LogError) as refusal:
        parse_log(log.encode())
    advised = re.search(r"bytes, to ([\d,]+)", str(refusal.value))[1]
    Interpreter.from_file(model, arena_size=int(advised.replace(",", ""))).invoke()
