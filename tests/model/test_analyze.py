import hashlib
import json

import pytest

from tests.support import needs
from tests.support.command import results, tmbench
from tests.support.models import dense, save


def test_needs_no_compiler_and_agrees_with_the_file_and_with_tflm():
    needs.wheel()
    file = "tflm/person_detect.tflite"
    path = needs.shared("models") / file
    found = json.loads(tmbench("analyze", path, "--json", "-", env={"PATH": ""}).stdout)
    content, size = path.read_bytes(), found["size"]
    assert found["model"]["sha1"] == hashlib.sha1(content).hexdigest()
    assert found["model"]["sha256"] == hashlib.sha256(content).hexdigest()
    assert size["data"] + size["non_data"] == len(content)
    # tflm_benchmark's log of this model gives the same split.
    assert f"{size['data']} bytes" in needs.shared("logs/corstone_300_fvp.log").read_text()
    first = found["subgraphs"][0]["operators"][0]
    assert (first["op"], first["macs"]) == ("DEPTHWISE_CONV_2D", 48 * 48 * 8 * 9)
    arena = needs.manifest()[file]["tflm_host_arena"]["non_persistent"]
    assert (found["tflm"]["runs"], found["tflm"]["host_arena"]["non_persistent"]) == (True, arena)


def test_the_planned_arena_is_the_one_that_a_run_has():
    needs.target("cortex_m_qemu")
    arguments = [save(dense()), "--target", "cortex_m_qemu"]
    planned = json.loads(tmbench("analyze", *arguments, "--json", "-").stdout)["builtin"]
    (run,) = results("run", *arguments)
    assert (planned["arena"]["total"], planned["peak_layer"]) == (run["arena"]["total"], 0)


def test_the_summary_is_short_and_verbose_has_every_tensor():
    model = save(dense(widths=(8,) * 60))
    assert len(tmbench("analyze", model).stdout.splitlines()) < 30
    assert "dense58" in tmbench("analyze", model, "--verbose").stdout
    assert tmbench("analyze", model, "--dot", "-").stdout.count("FULLY_CONNECTED") == 59


@pytest.mark.full
@pytest.mark.parametrize("file", [f for f in needs.manifest() if "lfs_pointer" not in f])
def test_any_public_model_can_be_analysed(file):
    assert "SHA-256" in tmbench("analyze", needs.shared("models") / file, "--verbose").stdout
