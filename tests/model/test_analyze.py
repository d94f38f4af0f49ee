"""`tmbench analyze` describes a model without building it."""

import hashlib
import json
import shlex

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


@pytest.mark.parametrize("name", ["dilated2d_int8", "tcn_int8"])
def test_where_tflm_answers_wrongly_it_says_so_and_names_the_remedy(name):
    needs.wheel()
    text = " ".join(
        tmbench("analyze", needs.shared(f"more_models/keras/{name}.tflite")).stdout.split()
    )
    assert "TFLM runs it and answers wrongly: " in text
    assert f"{name}.tflite -o {name}_tflm.tflite" in text


def test_a_refusal_prints_the_command_that_mends_the_model_and_only_such_a_one():
    needs.wheel()
    needs.target("x86")
    refused = needs.shared("more_models/keras/dense3d_int8.tflite")
    for command in ("fit", "run"):
        advice = tmbench(command, refused, expect=2).stderr.partition("This mends it: tmbench ")[2]
        assert advice.startswith("convert ")
    tmbench(*shlex.split(advice))
    assert "exact" in tmbench("run", "dense3d_int8_tflm.tflite").stdout
    hopeless = needs.shared("models/pinto/multi_add_flex.tflite")
    assert "mends" not in tmbench("run", hopeless, expect=2).stderr
