"""Building and loading the plugin, and what is said where that fails."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import needs, without
from tests.support.command import results
from tests.support.models import dense, save
from tests.support.programs import qemu_without_plugins, script
from tests.timing.images import bare, image, timing
from tmbench.timing import recording
from tmbench.timing.plugin import built_plugin
from tmbench.timing.trace import NoCycles, read_trace

VERSION = "QEMU emulator version 7.2.0"


@pytest.fixture
def cache(monkeypatch):
    needs.tools("cc")
    monkeypatch.setenv("TMBENCH_CACHE", str(Path("cache").absolute()))
    return Path("cache").absolute()


def test_first_runs_that_race_leave_one_plugin_and_later_ones_need_no_compiler(cache, monkeypatch):
    with ThreadPoolExecutor(3) as pool:
        (plugin,) = set(pool.map(lambda _: built_plugin(VERSION, Path()), range(3)))
    assert list(cache.iterdir()) == [plugin]
    assert timing(image("m4", ["nop"]), bare("m4")).instructions[0] == 3
    monkeypatch.setenv("PATH", "")
    assert built_plugin(VERSION, Path()) == plugin


def test_a_cache_that_cannot_be_written_and_a_comma_in_the_path(cache):
    cache.write_text("a file, since root may write to any folder")
    folder = Path("a,b")
    folder.mkdir()
    assert timing(image("m4", ["nop"], folder=folder), bare("m4")).instructions[0] == 3
    assert list(folder.glob("plugin-*.so"))


def test_no_compiler_or_one_that_fails(cache, monkeypatch):
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    without.usable_zig(monkeypatch)
    with pytest.raises(NoCycles, match=r"no C compiler.*Install one with"):
        built_plugin(VERSION, Path())
    script("bin/cc", "sys.exit('fatal error: stdio.h: No such file')")
    with pytest.raises(NoCycles, match=r"could not build.*stdio\.h"):
        built_plugin(VERSION, Path())
    assert not list(cache.iterdir())


@pytest.mark.parametrize("version", ["QEMU emulator version 6.2.0", "version 5.2.0", "?", None])
def test_a_qemu_that_is_too_old_or_of_no_known_version_is_refused(version):
    with pytest.raises(NoCycles, match="needs QEMU 7 or later"):
        built_plugin(version, Path())


def test_a_qemu_without_plugins_gives_instructions_and_fails_a_gate_on_cycles():
    needs.target("stm32l4r5zi")
    qemu = qemu_without_plugins()
    options = ("-t", "stm32l4r5zi", "--simulator-path", qemu, "--max-cycles", "1000000000")
    (result,) = results("run", save(dense()), *options, expect=1)
    assert result["cycles"] is None and result["ticks"]["median"] > 1000
    assert "not enabled in this build" in result["no_cycles"]
    assert "built with plugins" in result["no_cycles"]


def test_counts_that_are_cut_off_anywhere_are_refused(monkeypatch):
    def kept(path):
        shutil.copy(path, "whole.bin")
        return read_trace(path)

    monkeypatch.setattr(recording, "read_trace", kept)
    timing(image("m4", ["nop"]), bare("m4"))
    assert len(read_trace(Path("whole.bin")).inferences) == 3
    for size in reversed(range(Path("whole.bin").stat().st_size)):
        os.truncate("whole.bin", size)
        with pytest.raises(NoCycles, match="cut off"):
            read_trace(Path("whole.bin"))
