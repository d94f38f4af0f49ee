"""Config files, and quantities as people type them."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.command import tmbench
from tmbench.base.errors import InputError
from tmbench.base.paths import TARGETS
from tmbench.base.quantities import parse_size
from tmbench.options.job import Job
from tmbench.suite import config, jobs

TEXT = """threshold = "1%"
baseline = "main.json"
targets = ["xtensa"]

[[job]]
models = ["*.tflite"]
max_ram = "32K"
clock = "120MHz"
"""


def loaded(text=TEXT, **saving):
    Path("ci").mkdir(exist_ok=True)
    for name in "ab":
        Path(f"ci/{name}.tflite").touch()
    Path("ci/tmbench.toml").write_text(text, **saving)
    return config.load("ci/tmbench.toml")


def test_paths_start_at_the_file_and_globs_are_expanded():
    found = loaded()
    assert found.run_settings == {"threshold": 1.0, "baseline": "ci/main.json"}
    assert jobs.expand(found.requests) == [
        Job(model=f"ci/{name}.tflite", target="xtensa", max_ram=32768, clock=120_000_000)
        for name in "ab"
    ]


def test_a_file_from_windows_or_with_other_spellings_reads_the_same():
    typed = TEXT.replace("max_ram", "Max-RAM").replace("32K", "32 KiB")
    assert loaded(typed, encoding="utf-8-sig", newline="\r\n") == loaded()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("max_ram", "max_rom", "job 1: unknown key `max_rom`. Did you mean `max_ram`"),
        ('"32K"', '"lots"', "`max_ram`: 'lots' is not a size"),
        ('"1%"', "0.5", "needs a per cent sign"),
        ('models = ["*.tflite"]', "", "names no model"),
    ],
)
def test_a_mistake_is_named(old, new, words):
    with pytest.raises(InputError, match=f"tmbench.toml.*{words}"):
        loaded(TEXT.replace(old, new))


def test_a_dumped_command_line_gives_the_same_jobs():
    Path("ci").mkdir()
    name = 'a "b" [c].tflite'
    Path(name).touch()
    options = ["-t", "xtensa", "--max-ram", "32K", "--mean", "1,2.5", "--cflags=-DX='1 2'"]
    tmbench("run", name, *options, "--dump-config", "ci/jobs.toml")
    (job,) = jobs.expand(config.load("ci/jobs.toml").requests)
    assert Path(job.model).samefile(name)
    assert (job.target, job.max_ram, job.mean, job.cflags) == (
        "xtensa",
        32768,
        (1, 2.5),
        "-DX='1 2'",
    )


@pytest.mark.parametrize("text", ["153600", "150K", "150KiB", "150 kB", "0x25800", "153,600"])
def test_the_ways_to_write_one_size(text):
    assert parse_size(text) == 153600


@given(st.integers(0, 2**30), st.sampled_from(["", "k", "KB", "KiB", "M", "mib"]), st.booleans())
def test_any_size_reads_back(number, unit, spaced):
    factor = {"": 1, "k": 2**10, "m": 2**20}[unit[:1].lower()]
    assert parse_size(f"{number}{' ' * spaced}{unit}") == number * factor
    assert parse_size(hex(number)) == number


@pytest.mark.parametrize("text", ["", "-1", "1,5M", "150.000", "1e400", "K", "nan", "1 0"])
def test_what_is_no_size_or_could_be_two_is_refused(text):
    with pytest.raises(ValueError, match=r"size|large"):
        parse_size(text)


@given(st.text("0123456789 .,_-+/%exkKMibHzs", max_size=8) | st.text(max_size=5))
def test_any_text_is_a_value_or_a_value_error(text):
    for declared in (jobs.REQUEST_SETTINGS | config.RUN_SETTINGS).values():
        with suppress(ValueError):
            value = declared.read(text)
            assert declared.read(value) == value  # a job reads its settings again when it is copied


def test_a_target_with_a_core_and_a_file_of_flags_start_at_the_config():
    Path("ci").mkdir()
    Path("ci/board.toml").write_text((TARGETS / "machines/cortex_m_qemu.toml").read_text())
    Path("ci/jobs.toml").write_text('model="m"\ntarget="board.toml:cortex-m4"\ncflags="-g @more"')
    (job,) = jobs.expand(config.load("ci/jobs.toml").requests)
    assert (job.target, job.cflags) == ("ci/board.toml:cortex-m4", "-g @ci/more")
    assert jobs.target_of(job).label == "board:cortex-m4"
    assert str(Path("ci/board.toml").resolve()) in jobs.files_read(job)


def test_two_target_files_of_one_name_are_refused():
    for folder in map(Path, "ab"):
        folder.mkdir()
        (folder / "chip.toml").write_text((TARGETS / "chips/stm32l4r5zi.toml").read_text())
    assert len(jobs.expand([{"model": ("m",), "target": ("a/chip.toml", "./a/chip.toml")}])) == 1
    with pytest.raises(InputError, match=r"a/chip\.toml and b/chip\.toml"):
        jobs.expand([{"model": ("m",), "target": ("a/chip.toml", "b/chip.toml")}])
