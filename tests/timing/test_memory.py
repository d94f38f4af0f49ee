"""Wait states and caches, on access patterns whose misses can be counted by hand."""

from pathlib import Path

import pytest

from tests.timing.images import bare, image, timing

WAITS = 100  # so that the few cycles of a clash between banks cannot hide a miss
CODE_CACHE = '{ holds = "code", size = "8K", line = 32, ways = 0 }'


def chip(data_cache=None, code_cache=CODE_CACHE, flash="", ram="", waits=WAITS, width=32):
    caches = {"code": code_cache, "data": data_cache}
    caches = {name: cache for name, cache in caches.items() if cache}
    Path("chip.toml").write_text(
        f'core = "cortex-m4"\nclock = "100MHz"\n'
        f'[banks.flash]\nsize = "1M"\nwidth = {width}\nwaits = {waits}\ncaches = {list(caches)}\n'
        f'{flash}\n[banks.ram]\nsize = "64K"\n{ram}\n[caches]\n'
        + "".join(f"{name} = {cache}\n" for name, cache in caches.items())
    )
    return "chip.toml"


def reads(offsets, passes=1, base="r1"):
    body = "".join(f"ldr.w r4, [{base}, #{offset}]; adds.w r5, #1\n" for offset in offsets)
    return f"movs r6, #{passes}\n.balign 4\n1: {body} subs r6, #1; bne 1b"


def stalls(case, target, reason, **options):
    """The cycles that the case alone loses for that reason, as the listing gives them."""
    timing(image("m4", [case]), target, "case0", profile=True, **options)
    summary = Path("cycles.txt").read_text().partition("\n\n")[0].splitlines()
    return sum(int(line.split()[0].replace(",", "")) for line in summary if line.endswith(reason))


@pytest.mark.parametrize(
    ("cache", "offsets", "misses"),
    [
        ("size = 256, line = 32", range(0, 256, 4), 8),  # it all stays
        ("size = 256, line = 32", range(0, 288, 32), 27),  # a line too many: each evicts the next
        ("size = 256, line = 32, fill = 8", range(0, 256, 4), 32),
        ("size = 256, line = 32, ways = 1", (0, 256), 6),  # one set
        ("size = 256, line = 32, ways = 2", (0, 256), 2),
        ("size = 256, line = 32, ways = 2", (0, 128, 256), 9),
        ("size = 256, line = 32, ways = 2", (0, 128, 0, 256), 7),  # the latest used stays
        ("size = 96, line = 32, ways = 1", (0, 32, 64), 3),  # three sets
        ("size = 256, line = 32", (30,), 2),  # across two lines
    ],
)
def test_a_data_cache(cache, offsets, misses):
    target = chip(f'{{ holds = "data", {cache} }}')
    assert stalls(reads(offsets, passes=3), target, "data from flash") == misses * WAITS


def test_without_a_cache_each_read_waits_and_a_list_shares_its_fetches():
    target = chip(width=8)
    assert stalls(reads((0, 0, 4)), target, "data from flash") == 3 * WAITS
    assert stalls("ldm r1, {r4-r7}", target, "data from flash") == 2 * WAITS


def test_a_loop_that_outgrows_the_code_cache_misses_on_every_pass():
    target = chip(code_cache='{ holds = "code", size = 256, line = 32 }')

    def per_pass(size):
        loop = "movs r6, #{}; b 1f; .balign 32; 1: .rept {}; nop; .endr; subs r6, #1; bne.w 1b"
        short, long = (
            stalls(loop.format(passes, size // 2 - 3), target, "code from flash")
            for passes in (2, 3)
        )
        return long - short

    assert (per_pass(256), per_pass(288)) == (0, 9 * WAITS)


def test_prefetch_hides_the_wait_behind_slow_code_only():
    def lost(instruction, prefetch):
        target = chip(code_cache=None, flash=f"prefetch = {prefetch}", waits=5, width=8)
        return stalls(f".rept 200; {instruction}; .endr", target, "code from flash")

    assert lost("nop.w", "false") == 101 * 5
    # A fetch takes 6 cycles, and its code 2. The call's own refill hides 2 more.
    assert lost("nop.w", "true") == 5 + 100 * 4 - 2
    assert lost("ldrd r4, r5, [r0]", "true") == 5


def test_the_wait_states_are_those_of_the_clock():
    target = chip(waits="{ 20MHz = 0, 50MHz = 2, 100MHz = 4 }")
    lost = [stalls(reads([0]), target, "data from flash", clock=n * 10**6) for n in (20, 21, 100)]
    assert lost == [0, 2, 4]
    assert stalls(reads([0]), target, "data from flash", clock=200 * 10**6) == 8


def test_placement_chooses_the_bank():
    target = chip(ram='[banks.slow]\nsize = "64K"\nwaits = 3')
    case = reads([0] * 10) + "\n" + reads([0] * 7, base="r0")
    assert stalls(case, target, "data from flash") == 10 * WAITS
    assert stalls(case, target, "data from flash", weights_region="ram") == 0
    assert stalls(case, target, "data from slow", weights_region="slow") == 30
    assert stalls(case, target, "data from slow", arena_region="slow") == 21


def test_loads_overlap_only_within_a_bank():
    case = "ldr r4, [r0]; ldr r5, [r2]; ldr r6, [r1]; ldr r7, [r1]"
    assert stalls(case, chip(waits=0), "another bank") == 1
    assert stalls(case, chip(waits=0), "another bank", weights_region="ram") == 0


@pytest.mark.parametrize("core", ["m4", "m7", "m33", "m55"])
def test_a_cores_band_is_at_least_ten_per_cent_each_way(core):
    cycles = timing(image(core, [".rept 400; nop; .endr"]), bare(core), "case0").cycles
    assert cycles.band.least <= cycles.total * 0.9
    assert cycles.band.most >= cycles.total * 1.1


def test_the_band_widens_by_half_of_what_unchecked_memory_takes():
    elf = image("m4", [reads(range(0, 400, 4))])
    core, checked = (timing(elf, target).cycles for target in (bare("m4"), "stm32l4r5zi"))
    assert (core.error, core.memory, checked.memory) == (checked.error, False, True)
    assert timing(elf, chip(waits=0)).cycles.error == pytest.approx(core.error + 0.05)
    slow = timing(elf, chip(waits=5)).cycles
    half = slow.memory_stalls / slow.total / 2
    assert half > 0.2 and slow.error == pytest.approx(core.error + half, abs=0.01)


@pytest.mark.parametrize("unknown", ["flash", "ram"])
def test_the_band_covers_each_bank_whose_waits_are_not_known(unknown):
    elf = image("m4", [reads(range(0, 400, 4)) + "\n" + reads(range(0, 400, 4), base="r0")])

    def priced(waits):
        on_flash = unknown == "flash"
        return timing(elf, chip(waits=waits) if on_flash else chip(waits=0, ram=f"waits = {waits}"))

    open_ended, usual = priced('"unknown"'), priced(3).cycles
    band = open_ended.cycles.band
    assert band.kind == "memory_range" and band.least < usual.total < band.most
    assert [note.kind for note in open_ended.notes] == ["wait_states"]
