"""The files that users stored with each release still open, with nothing lost.

Never edit the files in stored/. A new release adds a folder.
"""

import json
from pathlib import Path

import msgspec
import pytest

from tests.support.command import results
from tmbench import render
from tmbench.hardware.target import load_target
from tmbench.results.fit import Fit
from tmbench.suite import config, jobs

RELEASES = sorted(Path(__file__).with_name("stored").iterdir())


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_results_config_and_target_files_open(folder):
    saved = folder / "results.json"
    assert holds(results("report", saved), json.loads(saved.read_text())["results"])
    assert results("compare", saved, saved)[0]["baseline"]["paired"]
    job, *_ = jobs.expand(config.load(str(folder / "tmbench.toml")).requests)
    assert (job.max_ram, job.clock) == (32768, 120_000_000)
    assert load_target(job.target).machine.regions[1].size == 128 * 1024


@pytest.mark.parametrize("folder", RELEASES[1:], ids=lambda folder: folder.name)
def test_chip_files_open(folder):
    _, job = jobs.expand(config.load(str(folder / "tmbench.toml")).requests)
    assert (job.optimize, job.max_cycles, job.npu) == ("ram", 2_000_000, "chip")
    chip = load_target(job.target).chip
    flash, dtcm, main = chip.banks
    assert (chip.name, chip.clock_hz, chip.npu.clock_hz) == ("stored", 200_000_000, 100_000_000)
    assert (flash.waits_at(100_000_000), flash.waits_at(200_000_000), flash.width) == (2, 5, 16)
    assert (dtcm.kind, main.size, main.waits_at(200_000_000)) == ("dtcm", 128 * 1024, 1)
    assert [(cache.size, cache.line, cache.ways, cache.fill) for cache in chip.caches] == [
        (4096, 32, 2, 16)
    ]


@pytest.mark.parametrize("folder", RELEASES[1:], ids=lambda folder: folder.name)
def test_the_json_of_fit_opens(folder):
    saved = (folder / "fit.json").read_text()
    answer = msgspec.json.decode(saved, type=Fit)
    assert holds(json.loads(render(answer, "json")), json.loads(saved))
    assert answer.chips[0].chip in render(answer)


@pytest.mark.parametrize("folder", RELEASES[2:], ids=lambda folder: folder.name)
def test_small_baselines_and_serial_memory_open(folder):
    compared = results("compare", folder / "baseline.json", folder / "results.json")
    assert {result["baseline"]["paired"] for result in compared} == {True}
    banks = {bank.name: bank for bank in load_target(str(folder / "like.toml")).chip.banks}
    assert (banks["flash"].mode, banks["psram"].size) == ("qio", 8 << 20)
