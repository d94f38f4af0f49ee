"""Arena sizes and regions."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.command import results, tmbench
from tests.support.elf import symbol
from tests.support.graphs import graph, op, tensor
from tests.support.models import dense, save
from tmbench import bench
from tmbench.base.errors import ToolError
from tmbench.firmware.placement import named_region
from tmbench.firmware.run.simulate import run_image
from tmbench.hardware.target import load_target
from tmbench.options.job import Job

CORSTONE = "cortex_m_corstone_300"


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target(CORSTONE)


def assert_inside(elf, name, region):
    address, size, _ = symbol(elf, name)
    region = named_region(load_target(CORSTONE), region)
    assert region.origin <= address < address + size <= region.origin + region.size


def test_a_small_arena_is_refused_before_compiling_with_the_size_that_works():
    arguments = [save(dense()), "--target", CORSTONE, "--arena-size"]
    refusal = tmbench("build", *arguments, "16", expect=2).stderr
    assert not list(Path().rglob("*.o"))
    need = int(re.search(r"--arena-size\s+(\d+)", refusal)[1])
    (result,) = results("run", *arguments, need)
    assert (result["arena"]["total"], result["verified"]) == (need, "exact")
    tmbench("build", *arguments, need - 1, expect=2)


def test_a_larger_arena_is_configured_but_not_used():
    (result,) = results("run", save(dense()), "--target", CORSTONE, "--arena-size", "150K")
    assert result["arena"]["configured"] == 153600
    assert result["arena"]["total"] < 1024
    assert result["ram"]["total"] >= 153600


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--arena-size", "3000M"], "needs only"),
        (["--arena-size", "600K", "--arena-region", "dtcm"], "dtcm has room for"),
        (["--arena-region", "psram"], "itcm, dtcm, sram, ddr"),
        (["--alt-mem-size", "4K"], "needs --alt-mem-region or --alt-mem-attr"),
        (["--alt-mem-attr", "[[gnu::used]]"], "needs --alt-mem-size"),
    ],
)
def test_memory_that_cannot_be_had_is_refused(options, words):
    done = tmbench("build", save(dense()), "--target", CORSTONE, *options, expect=2)
    assert words in " ".join(done.stderr.split())


def test_each_part_goes_to_its_own_region():
    job = Job(
        model=str(needs.shared("models/tflm/keyword_scrambled.tflite")),
        target=CORSTONE,
        arena_region="dtcm",
        persistent_region="ddr",
        weights_region="itcm",
    )
    elf = bench.build(job).elf
    for name, region in (("arena", "dtcm"), ("persistent", "ddr"), ("weights", "itcm")):
        assert_inside(elf, f"model_{name}", region)
    result = bench.run(job)
    assert result.verified == "exact"
    used = {region.name: region.used for region in result.board.regions}
    assert used["dtcm"] == result.arena.non_persistent


def test_an_arena_too_large_for_fast_ram_moves_and_the_report_says_so():
    source, output = (tensor([2_200_000], "int8", 0.1) for _ in range(2))
    job = Job(model=str(save(graph(op("RESHAPE", [source], [output])))), target=CORSTONE)
    built = bench.build(job)
    assert_inside(built.elf, "model_arena", "ddr")
    assert any("the larger ddr is used" in note for note in built.result.notes)


def test_a_write_past_the_arena_is_caught():
    job = Job(model=str(save(dense())), target=CORSTONE)
    built = bench.build(job)
    source = built.folder / "model.cc"
    overrun = f"int model_invoke() {{\n  model_arena[{built.result.arena.total}] ^= 1;"
    source.write_text(source.read_text().replace("int model_invoke() {", overrun))
    subprocess.run(["make"], cwd=built.folder, check=True, capture_output=True)
    with pytest.raises(ToolError, match="guard after the arena"):
        run_image(built.elf, load_target(CORSTONE))


def test_the_footprint_leaves_out_the_harness_and_its_samples():
    model = str(save(dense(widths=(8,) * 101)))
    plain, heavy = (
        bench.run(Job(model=model, target=CORSTONE, **options))
        for options in ({}, {"samples": 20, "embed_analysis": True})
    )
    assert (plain.flash, plain.ram) == (heavy.flash, heavy.ram)
    assert plain.ram.total - plain.arena.total - plain.ram.stack < 8  # no room for 100 events
