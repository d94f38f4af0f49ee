"""The harness is compiled once, and later builds take it from the user's cache."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.firmware import toy
from tests.support import needs
from tests.support.command import tmbench
from tests.support.models import dense, save
from tests.support.programs import script

NEVER_SHARED = {"toy.cc", "work.cc", "harness/settings.cc"}


@pytest.fixture
def compiled(monkeypatch):
    """Builds the toy in a new folder, and gives the sources that were compiled for it."""
    needs.target("x86")
    monkeypatch.setitem(os.environ, "TMBENCH_CACHE", str(Path("cache").absolute()))
    record = Path("compiled.txt").absolute()
    script(
        "tools/g++",
        f"""
        if "-c" in arguments:
            open({str(record)!r}, "a").write(arguments[arguments.index("-c") + 1] + "\\n")
        os.execvp("g++", ["g++", *arguments])
        """,
    )

    def build(folder, cflags=""):
        record.write_text("")
        toy.build("x86", folder=folder, cflags=cflags, toolchain_prefix="tools/")
        return set(record.read_text().split())

    return build


def test_a_second_build_reuses_the_harness_and_its_folder_stands_alone(compiled):
    first = compiled("first")
    assert compiled("second") == NEVER_SHARED < first
    assert compiled("other flags", "-DOTHER") == first
    for kept in Path("cache/harness").iterdir():
        kept.write_bytes(kept.read_bytes()[:-1])
    assert compiled("after damage") == first

    image = Path("second/firmware.elf").read_bytes()
    shutil.rmtree("cache")
    shutil.rmtree("second/out")
    subprocess.run(["make", "-s", "-C", "second"], check=True)
    assert Path("second/firmware.elf").read_bytes() == image


def test_a_harness_that_reads_an_outside_header_is_not_shared(compiled):
    Path("mine.h").touch()
    flags = f"-include {Path('mine.h').absolute()}"
    assert compiled("first", flags) == compiled("second", flags) > NEVER_SHARED


def test_a_cache_that_cannot_be_written_is_done_without():
    needs.target("x86")
    Path("cache").write_text("a file in the way")
    tmbench("build", save(dense()), env={"TMBENCH_CACHE": str(Path("cache").absolute())})
    assert Path("cache").read_text() == "a file in the way"
