"""A pull request's pipeline, played with real builds."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.command import results, tmbench
from tests.support.models import dense, save

M4 = "cortex_m_qemu:cortex-m4"
WIDTHS = (64, 128, 128, 128, 16)
CONFIG = f"""
targets = ["{M4}"]
[[job]]
models = ["models/*.tflite"]
max_ram = "2K"
"""


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target(M4)


def project():
    save(dense(WIDTHS), "ci/models/net.tflite")
    save(dense(), "ci/models/small.tflite")
    Path("ci/tmbench.toml").write_text(CONFIG)
    return ["run", "--config", "ci/tmbench.toml"]


def failures(*arguments):
    return " ".join(text for result in results(*arguments, expect=1) for text in result["failures"])


def test_a_baseline_passes_then_fails_on_a_regression_a_budget_and_a_missing_job():
    run = project()
    tmbench(*run, "--json", "main.json")
    gated = [*run, "--baseline", "main.json", "--threshold", "1%"]
    tmbench(*gated)

    save(dense((*WIDTHS[:-1], 24)), "ci/models/net.tflite")
    tmbench(*run, "--json", "new.json")
    (net, small) = results("compare", "main.json", "new.json", "--threshold", "1%", expect=1)
    ticks = net["baseline"]["figures"][0]
    assert 1.015 < ticks["new"] / ticks["base"] < 1.03
    assert "layer 3 (FULLY_CONNECTED)" in net["failures"][0]
    assert small["status"] == "passed"
    assert "Cycles grew" in failures(*gated)
    tmbench("compare", "main.json", "new.json", "--threshold", "25%")

    assert "of 20,480 (--max-flash). The largest parts, in bytes: weights" in failures(
        *run, "--max-flash", "20K"
    )
    save(dense(WIDTHS), "ci/models/net.tflite")
    Path("ci/models/small.tflite").unlink()
    assert "This job is missing" in failures(*gated)


def test_two_merged_shards_equal_the_whole_run():
    run = project()
    save(dense(seed=3), "ci/models/third.tflite")
    whole = results(*run)
    for shard in "12":
        tmbench(*run, "--shard", f"{shard}/2", "--json", f"{shard}.json")
    merged = results("report", "2.json", "1.json")
    assert [r | {"provenance": 0} for r in merged] == [r | {"provenance": 0} for r in whole]
    assert "no file holds shard 2/2" in failures("report", "1.json")


def test_a_bad_job_stops_no_other_and_the_reports_are_written():
    Path("bad.tflite").write_text("not a model")
    options = ["-t", M4, "--json", "all.json", "--junit", "all.xml"]
    done = tmbench("run", "bad.tflite", save(dense()), *options, expect=2)
    assert "2 jobs: 1 passed, 1 error" in done.stdout
    bad, good = json.loads(Path("all.json").read_text())["results"]
    assert (bad["status"], bad["ticks"]["median"], good["status"]) == ("error", None, "passed")
    assert 'errors="1"' in Path("all.xml").read_text()


def test_an_inserted_layer_does_not_mark_the_later_ones_and_a_rename_still_pairs():
    tmbench("run", save(dense((64, 48, 32, 16, 8)), "a.tflite"), "-t", M4, "--json", "a.json")
    tmbench("run", save(dense((64, 48, 48, 32, 16, 8)), "b.tflite"), "-t", M4, "--json", "b.json")
    (result,) = results("compare", "a.json", "b.json", expect=1)
    assert [(c["kind"], c["index"]) for c in result["baseline"]["layers"]] == [("added", 1)]


def test_a_slower_build_is_gated_per_layer_and_its_flags_are_shown():
    run = ["run", save(dense()), "-t", M4, "--kernels", "portable"]  # assembly ignores -O0
    tmbench(*run, "--json", "main.json")
    options = ["--baseline", "main.json", "--threshold", "5000%", "--layer-threshold", "10%"]
    (result,) = results(*run, "--cflags=-O0", *options, expect=1)
    assert "3 layers grew" in result["failures"][0]
    assert {"name": "Flags", "base": None, "new": "-O0"} in result["baseline"]["differences"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"unit": "cycles"}, "Unlike units"),
        ({"runtime": "tflm"}, "Unlike runtimes"),
        ({"ticks": {"median": None}, "cycles": None}, "no such figure"),
        ({"verified": "unchecked"}, "--allow-unchecked"),
    ],
)
def test_results_that_cannot_be_compared_do_not_pass(change, words):
    (result,) = results("run", save(dense()), "-t", M4)
    for name, content in (("base", result), ("new", result | change)):
        Path(f"{name}.json").write_text(json.dumps({"schema": 1, "results": [content]}))
    assert words in failures("compare", "base.json", "new.json", "--threshold", "50%")
    allowed = ["compare", "base.json", "new.json", "--allow-unchecked"]
    tmbench(*allowed, expect=0 if "verified" in change else 1)


def test_a_gate_needs_an_explicit_target():
    assert "explicit target" in tmbench("run", save(dense()), "--max-ticks", "1G", expect=2).stderr


def test_a_budget_holds_up_to_the_figure_itself_and_a_crc_can_be_pinned():
    run = ["run", save(dense()), "-t", M4]
    (result,) = results(*run)
    ticks, (crc,) = result["ticks"]["median"], result["check"]["expected_crc32"]
    tmbench(*run, "--max-ticks", ticks, "--expect-crc", crc.lower())
    text = failures(*run, "--max-ticks", ticks - 1, "--expect-crc", "0x1")
    assert "1 over the budget" in text
    assert "The slowest layers, in instructions: layer 0 (FULLY_CONNECTED)" in text
    assert "not 0x00000001" in text


def test_statistics_and_latency():
    needs.target("x86")
    model = save(dense())
    (host,) = results("run", model, "--iterations", "11", "--warmup", "2", "--percentile", "80")
    samples = sorted(host["ticks"]["samples"])
    assert [host["ticks"][key] for key in ("min", "median", "at_percentile", "max")] == [
        samples[place] for place in (0, 5, 8, 10)
    ]
    assert len(results("run", model)[0]["ticks"]["samples"]) > 1

    (m4,) = results("run", model, "-t", M4, "--clock", "100MHz", "--cpi", "1.5-1.9")
    (ticks,) = m4["ticks"]["samples"]
    estimate = m4["latency"]
    assert [estimate["min_ms"], estimate["max_ms"]] == pytest.approx(
        [ticks * 1.5e-5, ticks * 1.9e-5]
    )
    assert "estimate that rests on your --cpi" in estimate["basis"]


def test_provenance_has_the_users_commit():
    needs.tools("git")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    model = save(dense())
    for command in (["init", "-q"], ["add", model], ["commit", "-qm", "Add a model"]):
        subprocess.run([*git, *command], check=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    save(dense(seed=1))
    made = results("run", model, "-t", M4)[0]["provenance"]
    assert (made["git_commit"], made["git_dirty"]) == (commit, True)
    assert made["command"][:3] == ["tmbench", "run", "model.tflite"]
    assert {"compiling", "running", "checking"} <= made["seconds"].keys()
