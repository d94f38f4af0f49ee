"""For a budget that is missed by 20%, the remedy that `--find-remedy` prints makes it hold."""

from pathlib import Path

import numpy as np
import pytest

import tmbench
from tests.converter.test_streaming import Network
from tests.support import command, needs
from tests.support.models import dense, save

CHIP = "stm32l4r5zi"


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target(CHIP)


def convolutions(padding):
    net = Network(np.random.default_rng(0), "int8", [1, 40, 40, 4], 1)
    for _ in range(3):
        net.slide("CONV_2D", 3, padding=padding)
    return net.head("mean")


def missed(model, kind):
    result = tmbench.run(model, target=CHIP)
    taken = {
        "latency": 1000 * result.latency.max_ms,
        "cycles": result.cycles.band.most,
        "ticks": result.ticks.median,
        "ram": result.ram.total,
        "flash": result.flash.total,
    }[kind]
    return f"--max-{kind}", f"{taken / 1.2:.0f}" + "us" * (kind == "latency")


def printed_remedies(*arguments, expect=1):
    said = command.tmbench("run", *arguments, "--find-remedy", expect=expect).stdout
    return said, [line.strip() for line in said.splitlines() if line.strip().startswith("tmbench ")]


@pytest.mark.parametrize(
    ("kind", "make", "option", "changes_outputs"),
    [
        ("latency", lambda: dense((512, 128, 8)), "--spend-ram", False),
        ("cycles", lambda: convolutions("VALID"), "--stream", False),
        ("ticks", lambda: convolutions("SAME"), "--shape", True),
        ("ram", lambda: convolutions("SAME"), "--arena-size", False),
        ("flash", lambda: dense((512, 128, 8)), "compress", True),
    ],
)
def test_the_printed_remedy_meets_the_budget(kind, make, option, changes_outputs):
    model = save(make(), "my model.tflite")
    job = model, "-t", CHIP, *missed(model, kind)
    assert "--find-remedy" in command.tmbench("run", *job, expect=1).stdout
    said, (first, *_) = printed_remedies(*job)
    assert option in first
    command.shell(first)  # which fails if the budget is still missed
    outputs = " ".join(said.split()).partition("This is enough")[2].partition("tmbench ")[0]
    assert ("CHANGES THE OUTPUTS" in outputs) == changes_outputs


def test_a_chip_that_is_too_small_names_the_option_and_gets_a_remedy():
    Path("small.toml").write_text(f'like = "{CHIP}"\nbanks.flash.size = "32K"\n')
    np.save("x.npy", np.random.default_rng(0).normal(size=(8, 128)).astype(np.float32))
    job = save(dense((128, 96, 8), type="float32")), "-t", "small.toml", "--input", "x.npy"
    assert "--find-remedy" in command.tmbench("run", *job, expect=2).stderr
    _, (first, *_) = printed_remedies(*job, expect=2)
    assert "--quantize" in first
    command.shell(first)  # which fails if the budget is still missed


def test_if_nothing_is_enough_it_gives_the_nearest():
    result = tmbench.run(save(dense((512, 128, 8))), target=CHIP, max_flash="1K", find_remedy=True)
    (nearest,) = result.remedies
    assert not nearest.meets and 1024 < nearest.flash < result.flash.total / 3
    for format in ("text", "markdown", "html"):
        assert "Nothing is enough" in tmbench.render(result, format)
