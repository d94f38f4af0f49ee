"""Builds that are interrupted, starved or given odd paths."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.command import results, tmbench
from tests.support.models import dense, save
from tests.support.programs import eventually, script
from tmbench import bench
from tmbench.firmware.build import recipe
from tmbench.options.job import Job

ODD = "a b#c$(x)$HOME:d,e%f'g\"h 模型"


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target("x86")


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.o")}


@pytest.mark.parametrize("target", ["x86", "cortex_m_qemu", "riscv32_generic", "xtensa"])
def test_odd_paths_for_the_model_the_build_and_the_outputs(target):
    needs.target(target)
    model = save(dense(), f"{ODD}/{ODD}.tflite")
    options = ["--build-dir", f"{ODD}/build {ODD}", "--csv", f"{ODD}/{ODD}.csv"]
    (result,) = results("run", model, "-t", target, *options)
    assert (result["model"]["name"], result["verified"]) == (ODD, "exact")
    assert Path(ODD, f"{ODD}.csv").is_file()


def test_two_models_with_one_file_name():
    found = results("run", save(dense(), "a/net.tflite"), save(dense(seed=1), "b/net.tflite"))
    assert [result["model"]["name"] for result in found] == ["a/net", "b/net"]
    assert found[0]["output_crc32"] != found[1]["output_crc32"]


def test_nothing_is_rebuilt_unless_a_flag_the_compiler_or_tmbench_changes(monkeypatch):
    wrapper = script("tools/g++", "os.execvp('g++', ['g++', *arguments])")
    settings = {"model": str(save(dense())), "toolchain_prefix": "tools/"}

    def rebuilt(**more):
        before = stamps(Path())
        bench.build(Job(**settings, **more))
        after = stamps(Path())
        assert after, "the build left no object files"
        return [time != before.get(path) for path, time in after.items()]

    assert all(rebuilt())
    assert not any(rebuilt())
    assert all(rebuilt(cflags="-O1"))
    wrapper.write_text(wrapper.read_text() + "# a new release\n")
    assert all(rebuilt(cflags="-O1"))
    monkeypatch.setattr(recipe, "__version__", "99")
    assert all(rebuilt(cflags="-O1"))


def test_a_kill_in_the_middle_of_a_build_then_a_rerun():
    slow = """
    if os.environ.get("STALL") and "model.cc" in arguments:
        open(arguments[-1], "w").write("half an object")
        open(os.environ["STALL"], "w").close()
        time.sleep(600)
    os.execvp("g++", ["g++", *arguments])
    """
    script("tools/g++", slow)
    arguments = ["run", save(dense()), "--toolchain-prefix", "tools/"]
    (old,) = results(*arguments)
    save(dense(seed=1, widths=(64, 9)))
    stalled = Path("stalled").absolute()
    command = [sys.executable, "-m", "tmbench", *arguments]
    with subprocess.Popen(command, env=os.environ | {"STALL": str(stalled)}) as process:
        eventually(stalled.exists)
        process.kill()
    (new,) = results(*arguments)
    assert (new["verified"], len(new["layers"]), len(old["layers"])) == ("exact", 1, 3)


@pytest.mark.parametrize("room", [4_000, 20_000])
def test_a_full_disk_is_named_and_loses_nothing(room):
    """A limit on the size of files stands in for it."""
    model = save(dense(widths=(8,) * 200))
    Path("results.json").write_text("earlier")

    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert "File" in tmbench("run", model, expect=3, preexec_fn=limited).stderr
    tmbench("run", model, "--json", "whole.json")
    tmbench("report", "whole.json", "--json", "results.json", expect=3, preexec_fn=limited)
    assert Path("results.json").read_text() == "earlier"
    assert not list(Path().rglob("*.partial"))


def test_a_report_on_a_full_device_is_an_error():
    assert "No space left" in tmbench("run", save(dense()), "--csv", "/dev/full", expect=3).stderr


@pytest.mark.parametrize(
    ("destination", "words"),
    [("absent/out.json", "no folder"), (".", "is a folder"), ("model.tflite", "is a model")],
)
def test_an_output_that_cannot_be_written_is_found_before_the_work(destination, words):
    model = save(dense())
    content = model.read_bytes()
    assert words in tmbench("run", model, "--json", destination, expect=2).stderr
    assert [*Path().iterdir()] == [model]
    assert model.read_bytes() == content


def test_files_that_tmbench_did_not_make_are_left_alone():
    folder = bench.build(Job(model=str(save(dense())))).folder
    (folder / "notes.txt").write_text("mine")
    save(dense(type="float32"))
    tmbench("run", "model.tflite")
    assert (folder / "notes.txt").read_text() == "mine"
    (folder / ".tmbench-files.json").unlink()
    (folder / "Makefile").write_text("mine")
    assert "did not make it" in tmbench("run", "model.tflite", expect=2).stderr
    assert (folder / "Makefile").read_text() == "mine"


@pytest.mark.parametrize("content", ["[", "7", '["a\\u0000b"]'])
def test_a_damaged_list_of_files_is_reported(content):
    folder = bench.build(Job(model=str(save(dense())))).folder
    (folder / ".tmbench-files.json").write_text(content)
    assert "is damaged" in tmbench("run", "model.tflite", expect=2).stderr


def test_the_same_code_is_compiled_once_for_two_jobs_and_other_code_is_not_mistaken_for_it():
    def built(name, **options):
        folder = bench.build(Job(model=str(Path(name)), **options)).folder
        compiled_here = (folder / "out/model.cc.o.d").exists()
        return compiled_here, (folder / "out/model.cc.o").read_bytes()

    content = save(dense()).read_bytes()
    for name in "abcd":
        Path(f"{name}.tflite").write_bytes(content)
    compiled_here, code = built("a.tflite")
    assert compiled_here
    assert built("b.tflite") == (False, code)
    assert built("c.tflite", cflags="-O1")[0]
    for kept in Path("tmbench-build/.compiled/code").iterdir():
        kept.write_bytes(kept.read_bytes()[:-1])
    assert built("d.tflite") == (True, code)
