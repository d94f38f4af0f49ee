"""Damaged models end in a result or a refusal: no traceback, hang or access out of bounds."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.compiler import test_control, test_decode
from tests.compiler.networks import random_network
from tests.operators.test_operators import PAIRS, cases
from tests.passes import test_moves, test_pad, test_state, test_tables
from tests.passes.worn import worn_network
from tests.support import needs
from tmbench.base.errors import InputError
from tmbench.check.defects import DEFECTS
from tmbench.model.reader import parse_model
from tmbench.model.writer import write_model

BATCH = 50
NETWORKS = (
    random_network,
    worn_network,
    *(module.network for module in (test_moves, test_pad, test_state, test_tables)),
)
# Each model is analysed and run as a user would, but under the sanitizers.
DRIVER = """
import json, os, resource, signal, sys
import tmbench
from tmbench.analysis import analysis_text
from tmbench.base.errors import InputError
from tmbench.model.reader import read_model
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, resource.RLIM_INFINITY))
flags = "-O0 -fsanitize=address,bounds -fno-sanitize-recover=all"
options = {"cflags": flags, "iterations": 1, "timeout": 60}
for name in sys.argv[1:]:
    signal.alarm(120)
    os.replace(name, "model.tflite")
    more = {"optimize": "ram"} if "ram" in name else {}
    more |= {"npu": "ethos-u55-128"} if "npu" in name else {}
    try:
        analysis_text(read_model("model.tflite"))
        result = tmbench.run("model.tflite", target="host.toml", **options, **more)
        print(json.dumps([name, result.verified, result.check.reason]), flush=True)
    except InputError as error:
        print(json.dumps([name, "refused", str(error)]), flush=True)
"""
# The sanitizer reserves terabytes of addresses, so the firmware is capped by what it really uses.
HOST = """
architecture = "host"
[simulators.native]
command = ["sh", "-c", 'ulimit -S -v unlimited; ASAN_OPTIONS=hard_rss_limit_mb=1024 exec "{elf}"']
unit = "nanoseconds"
hardware = true
"""


def damaged(seed):
    rng = np.random.default_rng(seed)
    others = (
        lambda: test_control.if_case(rng).graph,
        lambda: test_control.accumulator("int8", [1] * 6),
        lambda: test_decode.case(rng, "FULLY_CONNECTED", 3).graph,
    )
    if seed % 10 == 0:
        model = others[rng.integers(len(others))]()
    else:
        model = cases([PAIRS[rng.integers(len(PAIRS))]], [seed])[0].graph
    content = write_model(model)
    if seed % 5 == 1:
        return content[: rng.integers(len(content))]
    # Most flips break an offset, and stop at the reader. The compiler and firmware need theirs too.
    return flipped(content, rng) if seed % 5 == 2 else flipped_but_readable(content, rng)


def damaged_network(seed):
    """Damages a network that a pass or the scheduler would rewrite."""
    rng = np.random.default_rng(seed)
    content = write_model(NETWORKS[seed % len(NETWORKS)](seed))
    return flipped_but_readable(content, rng, reach=len(content))


def flipped_but_readable(content, rng, **where):
    while not is_readable(found := flipped(content, rng, **where)):
        pass
    return found


def flipped(content, rng, reach=1500):
    content = bytearray(content)
    # Tables come first in the file, and weights would only soak up the damage.
    for place in rng.integers(min(len(content), reach), size=rng.integers(1, 5)):
        content[place] ^= rng.choice([1, 2, 4, 128, 255, rng.integers(1, 256)])
    return content


def is_readable(content):
    try:
        parse_model(bytes(content))
    except InputError:
        return False
    return True


@pytest.mark.parametrize(
    "batch", [0, 1, *(pytest.param(n, marks=pytest.mark.full) for n in range(2, 2000 // BATCH))]
)
def test_damaged_models(batch):
    seeds = range(batch * BATCH, (batch + 1) * BATCH)
    assert_clean_endings({f"{seed}.tflite": damaged(seed) for seed in seeds})


@pytest.mark.parametrize(
    "batch", [0, *(pytest.param(n, marks=pytest.mark.full) for n in range(1, 20))]
)
def test_damaged_networks_through_the_passes_and_vela(batch):
    needs.vela()
    seeds = range(batch * 18, (batch + 1) * 18)
    ways = ("ram", "npu", "ram", "speed", "ram")
    assert_clean_endings({f"{ways[n % 5]}{n}.tflite": damaged_network(n) for n in seeds})


def test_damage_that_tflm_does_not_notice():
    seeds = {
        227: "LOGICAL_OR",  # with a bool constant that is neither 0 nor 1
        1755: "LOGICAL_OR",
        589: "MIRROR_PAD",  # without its options
        1295: "CAST",  # of a negative float to uint32
        1759: "PACK",  # with a wrong count of inputs
    }
    assert_clean_endings(damaged_files(seeds))


def test_a_refusal_for_a_huge_shape_does_not_use_up_the_memory():
    """With its shapes mended, each of the first two has tens of millions of values."""
    seeds = {334: "RELU6", 1309: "RESIZE_NEAREST_NEIGHBOR", 589: "MIRROR_PAD", 227: "LOGICAL_OR"}
    assert_clean_endings(damaged_files(seeds))


def damaged_files(seeds):
    """`seeds` has the operator that each is known to make."""
    files = {f"{seed}.tflite": bytes(damaged(seed)) for seed in seeds}
    made = [parse_model(content).graph.main.operators[0].name for content in files.values()]
    assert made == [*seeds.values()], "the seeds now make other models, so find new ones"
    return files


def assert_clean_endings(files):
    needs.target("x86")
    needs.wheel()
    for name, content in files.items():
        Path(name).write_bytes(content)
    Path("host.toml").write_text(HOST)
    done = subprocess.run([sys.executable, "-c", DRIVER, *files], capture_output=True, text=True)
    lines = done.stdout.splitlines()
    assert (done.returncode, len(lines)) == (0, len(files)), f"after {lines[-1:]}: {done.stderr}"
    endings = [json.loads(line) for line in lines]
    assert not [
        (name, reason)
        for name, verdict, reason in endings
        if verdict == "differs" and not any(defect.reason in reason for defect in DEFECTS)
    ]
    assert {"exact", "refused"} <= {verdict for _, verdict, _ in endings}
