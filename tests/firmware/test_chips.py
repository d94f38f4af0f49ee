"""Chips: their files, their names, and how a model is held to their banks."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from scripts.write_chips_page import PAGE, PAGES, page
from tests.support import needs
from tests.support.command import results, tmbench
from tests.support.models import dense, save
from tmbench import bench
from tmbench.base.errors import InputError
from tmbench.firmware.banks import DoesNotFit, Needs, arena_room, assign, model_needs
from tmbench.hardware.chips import built_in_chips
from tmbench.hardware.target import load_target, machine_for
from tmbench.options.job import Job

K = 1024
CHIPS = built_in_chips()
OWN, LIKE, WITH_PSRAM = re.findall(r"```toml\n(.*?)```", PAGE.read_text(), re.DOTALL)


def chip(name):
    return load_target(name).chip


def own(text=OWN):
    Path("mine.toml").write_text(text)
    return "mine.toml"


def banks(name, **sizes):
    return {part: bank.name for part, bank in assign(chip(name), Needs(sizes)).banks.items()}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_pages_of_chips_are_current(path):
    assert path.read_text() == page(path), "run `make docs`"


@pytest.mark.parametrize("listed", CHIPS, ids=lambda chip: chip.name)
def test_a_chip_builds_as_its_bare_core_does_and_names_its_sources(listed):
    target, bare = load_target(listed.name), load_target(machine_for(listed))
    assert target.core.name == listed.core
    assert (target.core, target.toolchain, target.machine) == (
        bare.core,
        bare.toolchain,
        bare.machine,
    )
    figures = {"core", "clock", "banks", "waits", "caches"}
    figures |= {"npu"} if listed.npu else set()
    figures |= {"power"} if listed.power_mw else set()
    assert listed.sources.keys() == figures


@pytest.mark.parametrize("core", sorted({chip.core for chip in CHIPS}))
def test_one_build_of_a_core_serves_all_its_chips(core):
    *others, last = [chip for chip in CHIPS if chip.core == core]
    needs.target(last.name)
    job = Job(model=str(save(dense())), target=last.name)
    result = bench.build(job).result
    used = {region.name: region.used for region in result.board.regions if region.used}
    assigned = assign(last, model_needs(result.ram, result.board, job))
    assert used and used.items() <= assigned.used.items()
    assert {placed.region for placed in result.board.placements} <= {b.name for b in last.banks}
    for other in (*others, last):
        total = sum(assign(other, model_needs(result.ram, result.board, job)).used.values())
        assert total == result.flash.total + result.ram.total


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("nRF52840", "nrf52840"),
        ("STM32L4R", "stm32l4r5zi"),
        ("ESP32", "esp32"),
        ("ESP32-S3", "esp32s3"),
        ("i.MX RT1062", "imxrt1062"),
    ],
)
def test_a_name_in_any_case_or_its_start(typed, name):
    assert load_target(typed).label == name


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("stm32l4", "stm32l475vg, stm32l4r5zi"),
        ("nrf52480", "Did you mean nrf52840"),
        ("rp2040:cortex-m4", "one core"),
    ],
)
def test_a_name_that_is_not_one_chip(typed, words):
    with pytest.raises(InputError, match=words):
        load_target(typed)


def test_wait_states_follow_the_clock():
    flash, sram = chip("stm32l4r5zi").banks
    clocks = [20_000_000, 20_000_001, 80_000_000, 120_000_000, 121_000_000]
    assert [flash.waits_at(clock) for clock in clocks] == [0, 1, 3, 5, None]
    assert sram.waits_at(120_000_000) == 0


def test_an_arena_takes_the_fastest_bank_that_holds_it():
    assert banks("stm32h743zi", arena=128 * K)["arena"] == "dtcm"
    assert banks("stm32h743zi", arena=128 * K + 16)["arena"] == "axi"


def test_the_stack_makes_way_for_an_arena_that_fills_a_bank():
    assigned = assign(chip("stm32f407vg"), Needs({"arena": 128 * K}, stack=200))
    assert (assigned.banks["arena"].name, assigned.banks["data"].name) == ("sram", "ccm")
    assert assigned.ram_left == 64 * K - 200


def test_an_arena_spans_only_banks_that_adjoin():
    assert (arena_room(chip("stm32f746ng")), arena_room(chip("stm32f407vg"))) == (320 * K, 128 * K)
    assigned = assign(chip("stm32f746ng"), Needs({"arena": 300 * K}, stack=K))
    assert (assigned.used["dtcm"], assigned.used["sram"]) == (64 * K, 237 * K)


@pytest.mark.parametrize(
    ("name", "wanted", "memory", "short_by"),
    [
        ("stm32f407vg", Needs({"arena": 130 * K}), "RAM", 2 * K),
        ("nrf52840", Needs({"arena": 256 * K}, static=4, stack=96), "RAM", 100),
        ("stm32f746ng", Needs({"arena": 320 * K}, stack=8), "RAM", 8),
        ("nrf52840", Needs({"weights": 1020 * K, "code": 5 * K}), "flash", K),
        ("stm32h743zi", Needs({"weights": 129 * K}, wishes={"weights": "DTCM"}), "RAM", K),
        ("nrf52840", [Needs({"arena": 128 * K}, stack=s) for s in (10, 30)], "RAM", 30),
    ],
)
def test_what_does_not_fit_and_by_how_much(name, wanted, memory, short_by):
    with pytest.raises(DoesNotFit, match=f"{short_by:,} too few") as refusal:
        assign(chip(name), wanted)
    assert (refusal.value.memory, refusal.value.short_by) == (memory, short_by)


def test_what_is_left_counts_reserves_and_the_copy_of_weights_in_flash():
    wanted = Needs({"code": K, "weights": 10 * K, "arena": 2 * K}, wishes={"weights": "ram"})
    assigned = assign(chip("nrf52840"), wanted, reserve_ram=4 * K, reserve_flash=K)
    assert (assigned.ram_left, assigned.flash_left) == (240 * K, 1012 * K)
    assert assign(chip("rp2040"), Needs({"weights": 8 * K * K})).flash_left is None
    with pytest.raises(DoesNotFit, match="1 bytes too little RAM"):
        assign(chip("nrf52840"), wanted, reserve_ram=244 * K + 1)


def test_a_run_on_an_own_chip_is_held_to_its_banks_and_priced_by_them():
    needs.target("cortex_m_qemu")
    model = save(dense())
    (flash,) = results("run", model, "-t", own())
    (ram,) = results("run", model, "-t", own(), "--weights-region", "sram")
    assert flash["ticks"]["median"] == ram["ticks"]["median"]
    # Each 8 bytes of weights wait for 4 cycles at least once.
    assert flash["cycles"]["total"] - ram["cycles"]["total"] >= flash["flash"]["weights"] // 2
    small = own(OWN.replace('"128K"', str(flash["ram"]["total"] - 1)))
    assert "1 too few" in " ".join(tmbench("run", model, "-t", small, expect=2).stderr.split())


def test_a_chip_like_a_listed_one():
    mine, listed = chip(own(LIKE)), chip("stm32l475vg")
    assert (mine.name, mine.banks[0].size, mine.banks[0].waits) == (
        "mine",
        512 * K,
        listed.banks[0].waits,
    )


def test_an_esp32_with_other_flash_and_psram():
    flash, _, psram = chip(own(WITH_PSRAM)).banks
    # 84 and 39 clocks for a line, at a half and a third of the core's clock.
    assert (flash.waits_at(240_000_000), psram.waits_at(240_000_000)) == (168, 117)
    assert banks("mine.toml", arena=500 * K)["arena"] == "psram"


@pytest.mark.parametrize(
    ("name", "fits", "too_large"),
    [
        ("esp32", 160, 161),
        ("esp32s3", 270, 300),
        ("esp32c3", 250, 280),
        ("esp32c6", 380, 400),
        ("esp32p4", 384, 385),
        ("rp2040", 256, 257),
        ("rp2350", 512, 513),
        ("nrf5340", 448, 449),
        ("mcxn947", 312, 313),
        ("apollo4plus", 1024, 1025),
        ("apollo510", 3072, 3073),
        ("stm32n657x0", 1536, 1537),
    ],
)
def test_one_array_gets_what_the_makers_sdk_links(name, fits, too_large):
    assign(chip(name), Needs({"arena": fits * K}))
    with pytest.raises(DoesNotFit):
        assign(chip(name), Needs({"arena": too_large * K}))


def test_an_esp32_maps_4_mib_of_constants():
    with pytest.raises(DoesNotFit, match="can map 4,194,304 bytes"):
        assign(chip("esp32"), Needs({"weights": 4 * K * K + 1}))


def test_the_nrf5340s_ram_waits_above_256_kib_and_is_still_one_bank_to_name():
    assert [banks("nrf5340", arena=size * K)["arena"] for size in (256, 257)] == [
        "ram",
        "upper_ram",
    ]
    assign(chip("nrf5340"), Needs({"arena": 400 * K}, wishes={"arena": "ram"}))
    for size in (128, 512):
        mine = chip(own(f'like = "nrf5340"\nbanks.ram.size = "{size}K"'))
        assert arena_room(mine) == size * K


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("cortex-m4", "cortex-m44", "Did you mean cortex-m4"),
        ('"80MHz"', "80", "write the unit"),
        ('clock = "80MHz"', "", "missing key `clock`"),
        ("width", "widht", "unknown key `widht`"),
        ("waits = 4", "waits = -1", "waits"),
        ("waits = 4", "waits = nan", "waits"),
        ("waits = 4", 'caches = ["l1"]', "no such cache"),
        ("flash =", "rom =", 'kind = "flash"'),
        ('size = "128K"', "", "needs a `size`"),
        ("sram =", '"s ram) */" =', "name"),
    ],
)
def test_a_bad_chip_file_is_refused_with_the_cause(old, new, words):
    with pytest.raises(InputError, match=f"mine.toml.*{words}"):
        load_target(own(OWN.replace(old, new)))


def test_a_hostile_name_stays_text():
    needs.target("cortex_m_qemu")
    name = '../"; #error x\n$(shell touch made) \\ ??/ */ <b>\ntmbench: end'
    target = own(f"name = {json.dumps(name)}\ndescription = {json.dumps(name)}\n{OWN}")
    (result,) = results("run", save(dense()), "-t", target, "--html", "report.html")
    assert (result["status"], result["target"]) == ("passed", name)
    assert "<b>\n" not in Path("report.html").read_text()
    assert Path(result["provenance"]["build_folder"]).parent.name == "tmbench-build"
    tmbench("export", "model.tflite", "-t", target, "-o", "out")
    script = "include out/model.mk\nall: $(MODEL_OBJECTS)\n"
    make = ["make", "-f", "-", "all", "CXX=arm-none-eabi-g++"]
    subprocess.run(make, input=script, text=True, check=True)
    assert list(Path().rglob("model*.o"))
    assert not list(Path().rglob("made"))


def test_targets_lists_chips_and_tells_one_in_full():
    listing = tmbench("targets").stdout
    assert all(f"\n{chip.name} " in listing for chip in CHIPS)
    assert listing.index("\nalife7 ") < listing.index("\npico2 ") < listing.index("cortex_m_qemu")
    text = tmbench("targets", "stm32l4r").stdout
    assert re.search(r"flash +flash +2 MiB +5 per 8 bytes +instruction 1 KiB, data 256 bytes", text)
