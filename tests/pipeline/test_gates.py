"""No gate passes on a figure that is not the worst, not the same, or not there."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from tests.support import needs
from tests.support.command import results, tmbench
from tests.support.models import dense, save
from tests.support.programs import eventually, qemu_without_plugins, script
from tmbench import InputError, build, compare, load_results, run
from tmbench.results import Accuracy

M4 = "cortex_m_qemu:cortex-m4"
CHIP = "stm32l4r5zi"


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target(M4)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    needs.wheel()
    needs.target(M4)
    folder = tmp_path_factory.mktemp("gates")
    return run(save(dense(), folder / "model.tflite"), target=CHIP, build_dir=folder)


def failures(base, new, **options):
    return " ".join(text for result in compare(base, new, **options) for text in result.failures)


@pytest.mark.parametrize(("order", "dear"), [("cheap", 2), ("dear", 1)])
def test_a_budget_holds_for_the_worst_sample_and_names_it(order, dear):
    model, samples = (needs.shared(f"faults/if_{n}") for n in ("gate.tflite", f"{order}_first.npz"))
    budgets = {"max_ticks": "10K", "max_cycles": "10K", "max_latency": "100us"}
    result = run(model, target=CHIP, input=samples, **budgets)
    assert [gate.held for gate in result.gates] == [False] * 3
    assert (
        min(result.ticks.by_sample) < 10_000 < result.gates[0].value == max(result.ticks.by_sample)
    )
    assert all(f"for sample {dear} of 2" in failure for failure in result.failures)


def test_a_latency_budget_holds_for_the_upper_end_of_the_band(measured):
    latency, model = measured.latency, save(dense())
    assert latency.max_ms == pytest.approx(latency.ms * (1 + measured.cycles.error), rel=1e-4)
    inside = run(model, target=CHIP, max_latency=f"{(latency.ms + latency.max_ms) / 2:.3f}ms")
    assert "may be over the budget" in inside.failures[0]
    assert run(model, target=CHIP, max_latency=f"{latency.max_ms + 0.001:.3f}ms").status == "passed"


def test_a_gate_on_cycles_or_latency_fails_where_there_are_none():
    options = {"simulator_path": qemu_without_plugins(), "max_cycles": "1G", "max_latency": "9s"}
    result = run(save(dense()), target=CHIP, **options)
    assert (result.cycles, result.latency, len(result.failures)) == (None, None, 2)
    assert all("built with plugins" in failure for failure in result.failures)

    own = run(save(dense()), target=CHIP, cpi="2", **options)
    assert own.latency.max_ms == pytest.approx(2 * own.ticks.median / 120_000)
    assert [gate.held for gate in own.gates] == [False, True]
    with pytest.raises(InputError, match="--cpi needs a chip, or --clock"):
        build(save(dense()), target=M4, cpi="2")


def test_a_latency_without_an_upper_end_passes_no_gate():
    options = {"clock": "72MHz", "max_latency": "9s"}
    result = run(save(dense()), target="cortex_m_qemu:cortex-m3", **options)
    assert "No chip with this core is known" in result.failures[0]


def test_a_baseline_gates_cycles_in_place_of_instructions(measured):
    cycles, ticks = measured.cycles, measured.ticks
    more_instructions = replace(measured, ticks=replace(ticks, worst=2 * ticks.worst))
    more_cycles = replace(measured, cycles=replace(cycles, total=2 * cycles.total))
    assert not failures(measured, more_instructions)
    assert "Ticks grew" in failures(measured, more_instructions, figures="ticks")
    assert "Cycles grew" in failures(measured, more_cycles)
    assert not failures(measured, more_cycles, figures="ticks")
    for unlike in (None, replace(cycles, rules=cycles.rules + 1)):
        assert "Ticks grew" in failures(replace(measured, cycles=unlike), more_instructions)
        assert "could not be compared" in failures(
            replace(measured, cycles=unlike), measured, figures="cycles"
        )


def test_accuracy_is_part_of_a_baseline(measured):
    def scoring(correct):
        return replace(measured, accuracy=Accuracy(top1=correct / 50, correct=correct, samples=50))

    assert "Accuracy fell from 90.00% to 88.00%" in failures(
        scoring(45), scoring(44), threshold="50%"
    )
    assert not failures(scoring(45), scoring(44), accuracy_threshold="2%")
    assert not failures(scoring(45), scoring(46)) + failures(measured, scoring(1))
    assert "no longer measured" in failures(scoring(45), measured)


def test_stored_results_that_lost_their_accuracy_or_mix_commits_fail():
    faults = needs.shared("faults")
    done = tmbench("compare", faults / "accuracy_good.json", faults / "accuracy_bad.json", expect=1)
    assert "-100.00 points" in done.stdout
    mixed = (faults / "shard_main.json", faults / "shard_merged_two_commits.json")
    for pair in (mixed, mixed[::-1]):
        assert "different commits" in tmbench("compare", *pair, expect=2).stderr


def test_shards_of_different_runs_do_not_merge():
    models = [save(dense(), "a.tflite"), save(dense(), "b.tflite")]
    np.save("x.npy", np.zeros((1, 64), np.int8))

    def shard(index, *more):
        options = ["-t", M4, "--input", "x.npy", "--shard", f"{index}/2", *more]
        tmbench("run", *models, *options, "--json", f"{index}.json")

    def refused():
        with pytest.raises(InputError, match="different runs"):
            load_results("1.json", "2.json")

    shard(1)
    shard(2, "--max-ram", "1M")
    refused()
    shard(2)
    assert [result.status for result in load_results("1.json", "2.json")] == ["passed"] * 2
    save(dense(seed=1), "b.tflite")  # the model of the shard that does not run again
    shard(1)
    refused()


def test_an_interrupted_run_keeps_what_finished_and_marks_the_rest():
    # The second job's simulator says that it has begun, and then hangs.
    script("hang", "open('began', 'w').close(); time.sleep(600)")
    models = save(dense(), "a.tflite"), save(dense(), "b.tflite")
    Path("jobs.toml").write_text(
        f'target = "{M4}"\n[[job]]\nmodel = "{models[0]}"\n'
        f'[[job]]\nmodel = "{models[1]}"\nsimulator_path = "./hang"\n'
    )
    command = ["run", "--config", "jobs.toml", "-j1", "--json", "all.json"]
    with subprocess.Popen([sys.executable, "-m", "tmbench", *command]) as process:
        eventually(Path("began").exists, seconds=300)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 130
    done, cut = json.loads(Path("all.json").read_text())["results"]
    assert (done["status"], done["verified"], cut["status"]) == ("passed", "exact", "error")
    assert "interrupted" in cut["error"]["message"]
    tmbench("compare", "all.json", "all.json", expect=1)


def test_progress_does_not_say_passed_before_the_baseline_has_been_applied():
    models = [save(dense(), "a.tflite"), save(dense(), "b.tflite")]
    tmbench("run", *models, "-t", M4, "--json", "main.json")
    save(dense((64, 64, 16, 4)), "a.tflite")
    done = tmbench("run", *models, "-t", M4, "--baseline", "main.json", expect=1)
    assert f"a on {M4}: failed" in done.stderr
    assert f"b on {M4}: passed" in done.stderr


def test_no_option_is_dropped():
    model = save(dense())
    both = results(
        "run",
        model,
        "-t",
        M4,
        "--runtime",
        "tflm",
        "--runtime",
        "builtin",
        expect=2,
        env={"TMBENCH_TFLM_LIB": ""},
    )
    assert [(r["runtime"], r["status"]) for r in both] == [("tflm", "error"), ("builtin", "passed")]
    for twice in (["--max-ram", "1", "--max-ram", "1M"], ["--json", "a", "--json", "b"]):
        assert "given twice" in tmbench("run", model, "-t", M4, *twice, expect=2).stderr
    assert "given twice" in tmbench("build", model, "-t", M4, "-t", "x86", expect=2).stderr
