"""A baseline can be made, refreshed and reviewed, and holds only jobs that passed."""

import json
from pathlib import Path

import jsonschema
import pytest
from msgspec.structs import replace

from tests.support import needs
from tests.support.command import tmbench
from tests.support.models import dense, save
from tmbench import InputError, compare, fit, load_results, render, run, run_all
from tmbench.gates import baseline
from tmbench.gates.compare import Allowance
from tmbench.options.gates import ThresholdOptions
from tmbench.report.json import schema
from tmbench.results import Accuracy
from tmbench.suite import config

CHIP = "stm32l4r5zi"
UPDATE = {"target": CHIP, "baseline": "main.json", "update_baseline": True}


@pytest.fixture(scope="module")
def build_dir(tmp_path_factory):
    needs.wheel()
    needs.target(CHIP)
    return tmp_path_factory.mktemp("baseline")


@pytest.fixture(scope="module")
def measured(build_dir):
    return run(save(dense(), build_dir / "model.tflite"), target=CHIP, build_dir=build_dir)


def names(path="main.json"):
    return [result.model.name for result in load_results(path)]


def test_a_config_makes_refreshes_and_prunes_its_baseline(build_dir):
    Path("ci").mkdir()
    for name in "ab":
        save(dense(), f"ci/{name}.tflite")
    Path("ci/jobs.toml").write_text(f'baseline="main.json"\ntarget="{CHIP}"\nmodels=["*.tflite"]')
    command, file = (
        ("run", "--config", "ci/jobs.toml", "--build-dir", build_dir),
        Path("ci/main.json"),
    )
    assert "--update-baseline" in tmbench(*command, expect=2).stderr
    tmbench(*command, "--update-baseline")
    made = file.read_text()
    assert len(made.splitlines()) < 60
    jsonschema.validate(json.loads(made), json.loads(schema()))
    tmbench("run", "--config", "jobs.toml", "--update-baseline", cwd="ci")
    assert file.read_text() == made

    cheaper = json.loads(made)
    cheaper["results"][0]["cycles"]["total"] //= 2
    file.write_text(json.dumps(cheaper))
    comment = tmbench(*command, "--markdown", "-", expect=1).stdout
    assert "Cycles grew" in comment and "| Cycles +100" in comment and "| no change |" in comment
    assert comment.count("\n| :--") == 1 and len(comment.splitlines()) < 30

    Path("ci/b.tflite").unlink()
    said = " ".join(tmbench(*command, "--update-baseline").stdout.split())
    assert f"no longer has them: b on {CHIP}" in said
    assert names(file) == ["a"]
    tmbench(*command, "--layer-threshold", "0%")


def test_a_selection_keeps_the_other_jobs_and_an_error_writes_nothing(build_dir):
    a, b = (save(dense(), f"{name}.tflite") for name in "ab")
    run(b, **UPDATE, build_dir=build_dir)
    assert f"did not cover them: b on {CHIP}" in run(a, **UPDATE, build_dir=build_dir).notes[-1]
    assert names() == ["a", "b"]
    before = Path("main.json").read_text()
    save(dense(seed=1), a)
    good, _ = run_all([a, "absent.tflite"], **UPDATE, build_dir=build_dir)
    assert "was not written" in good.notes[-1]
    assert run(a, **UPDATE, max_ram=1, build_dir=build_dir).status == "failed"
    assert Path("main.json").read_text() == before


@pytest.mark.parametrize(
    "fault", [{"verified": "unchecked"}, {"verified": "differs", "status": "failed"}]
)
def test_a_job_that_differs_or_was_not_compared_is_not_recorded(measured, fault):
    rules = Allowance(ThresholdOptions())
    result = baseline.accepted(None, replace(measured, **fault), rules)
    baseline.update("main.json", {}, [result], rules.thresholds, drop_others=False)
    assert result.status == "failed" and not Path("main.json").exists()


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_short_baseline_compares_as_the_full_one_does(release):
    full = load_results(needs.ROOT / "tests/pipeline/stored" / release / "results.json")
    full = [result for result in full if result.status == "passed"]
    limits = ThresholdOptions()
    baseline.update("main.json", {}, full, limits, drop_others=False)
    assert compare("main.json", full) == compare(full, full) != []
    for form in ("text", "csv", "junit", "markdown", "html"):
        assert full[0].model.name in render("main.json", form)


def test_times_on_the_host_stay_out_unless_they_are_gated(build_dir):
    options = UPDATE | {"target": "x86", "figures": "ram,flash", "build_dir": build_dir}
    assert run(save(dense()), **options).status == "passed"
    assert "ticks" not in Path("main.json").read_text()


def test_an_update_that_would_lose_something_is_refused():
    model = save(dense())
    command = ("run", model, "-t", CHIP, "--update-baseline")
    Path("other.json").write_text("{}")
    Path("merged.json").write_text("{\n<<<<<<< HEAD\n")
    for more, cause in (
        ((), "needs a file"),
        (("--baseline", "main.json", "--shard", "1/2"), "--shard"),
        (("--baseline", "main.json", "--json", "main.json"), "both write"),
        (("--baseline", "other.json"), "not a result file"),
        (("--baseline", "merged.json"), "merge conflict"),
        (("--baseline", model), "is a model"),
    ):
        assert cause in tmbench(*command, *more, expect=2).stderr
    Path("jobs.toml").write_text("update_baseline = true")
    with pytest.raises(InputError, match="on the command line"):
        config.load("jobs.toml")


def test_an_accuracy_that_was_not_compared_does_not_hold(measured):
    def scoring(samples):
        return replace(measured, accuracy=Accuracy(top1=1, correct=samples, samples=samples))

    assert "of 5 samples" in compare(scoring(50), scoring(5))[0].failures[0]
    with pytest.raises(InputError, match="would compare nothing"):
        compare(measured, scoring(5), accuracy_threshold="1%")
    (lost,) = compare(scoring(5), measured, accuracy_threshold="1%", figures="ram")
    assert "no longer measured" in lost.failures[0]


def test_a_fit_renders_in_each_format_that_it_has(measured, build_dir):
    answer = fit(measured.model.path, target=CHIP, build_dir=build_dir)
    assert json.loads(render(answer, "json"))["chips"][0]["chip"] == CHIP
    assert CHIP in render(answer) and "<html" in render(answer, "html")
    with pytest.raises(InputError, match="text, json, html"):
        render(answer, "junit")
    for other in (None, [answer], {"status": "passed"}):
        with pytest.raises(InputError, match="Expected a result"):
            render(other)


@pytest.mark.parametrize("field", ["never_ran", "open_loops"])
def test_the_time_of_part_of_a_model_does_not_hold(measured, field):
    (result,) = compare(measured, replace(measured, **{field: ((1, 0),)}), allow_unchecked=True)
    assert "Cycles could not be compared" in result.failures[0]
