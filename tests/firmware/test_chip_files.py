"""Chip files: wait states in each form, and that no key is dropped or taken for another."""

from pathlib import Path

import pytest

from tmbench.base.errors import InputError
from tmbench.hardware.chips import built_in_chips
from tmbench.hardware.memories import read_time_ns
from tmbench.hardware.target import load_target

K, MHZ = 1024, 1_000_000
PLAIN = 'core = "cortex-m4"\nclock = "100MHz"\nbanks.ram.size = "64K"\n'
CACHE = '{ holds = "both", size = "4K", line = 32 }'


def chip(text):
    Path("mine.toml").write_text(text)
    return load_target("mine.toml").chip


def like(base, text):
    return chip(f'like = "{base}"\n{text}')


def flash(keys):
    return chip(f"{PLAIN}banks.flash = {{ {keys} }}").banks[1]


@pytest.mark.parametrize(
    ("keys", "at_100", "at_50"),
    [
        ("waits = 3", (3, 3), (3, 3)),
        ("waits = [2, 6]", (2, 6), (2, 6)),
        ("waits = { 50MHz = 1, 100MHz = [2, 4] }", (2, 4), (1, 1)),
        ('waits = "40ns"', (4, 4), (2, 2)),
        ('waits = ["20 ns", "60ns"]', (2, 6), (1, 3)),
        ('width = 32, mode = "QIO", clock = "50MHz"', (168, 168), (84, 84)),
        ('width = 32, mode = "dio", clock = "50MHz"', (304, 304), (152, 152)),
    ],
)
def test_wait_states_in_each_form(keys, at_100, at_50):
    bank = flash(keys)
    assert (bank.wait_range(100 * MHZ), bank.wait_range(50 * MHZ)) == (at_100, at_50)
    assert bank.waits_at(100 * MHZ) == sum(at_100) / 2


def test_unknown_waits_are_bounded_by_the_kind_of_memory_and_grow_with_the_clock():
    inside, outside = flash('size = "1M"'), flash("")
    assert (inside.waits_at(100 * MHZ), outside.waits_at(100 * MHZ)) == (None, None)
    assert (inside.wait_range(100 * MHZ), inside.wait_range(200 * MHZ)) == ((0, 11), (0, 22))
    assert outside.wait_range(100 * MHZ) == (0, 260)
    assert flash('size = "1M", technology = "serial"').wait_range(100 * MHZ) == (0, 260)


def test_above_the_highest_listed_clock_the_wait_states_are_a_range():
    assert flash('size = "1M", waits = { 10MHz = 4 }').wait_range(100 * MHZ) == (4, 49)


@pytest.mark.parametrize("listed", built_in_chips(), ids=lambda chip: chip.name)
def test_no_known_bank_is_slower_than_its_kind_is_said_to_be(listed):
    for bank in listed.banks:
        if stated := bank.stated_waits(listed.clock_hz):
            most = read_time_ns(bank.made_of, bank.width)[1]
            assert stated[1] * 1e9 / listed.clock_hz <= most, bank.name


@pytest.mark.parametrize(
    ("base", "text", "words"),
    [
        ("nrf52840", 'banks.sram.size = "64K"', "`banks.ram.size`.*`banks.sram.new = true`"),
        ("nrf52840", 'banks.RAM.size = "64K"', "`banks.ram.size`"),
        ("nrf52840", 'banks.main.size = "64K"', "Its banks are flash, ram"),
        ("nrf52840", 'banks.sram = { size = "64K", kind = "ram", waits = 0 }', "no bank sram"),
        ("nrf52840", 'banks.sram = { size = "64K", origin = 0x20000000 }', "overlap"),
        ("nrf52840", 'banks.qspi.size = "8M"', "no bank qspi"),
        ("nrf52840", 'banks.ram = { size = "64K", new = true }', "has a bank ram already"),
        ("nrf52840", 'banks.more = { size = "64K", new = "yes" }', "true or false"),
        ("nrf54l15", 'banks.flash.size = "512K"', "Its banks are rram, ram"),
        ("stm32l475vg", 'banks.sram.size = "64K"', "no bank sram"),
        ("nrf52840", f"caches.icache = {CACHE}", "caches are instruction.*caches.icache.new"),
        ("nrf52840", 'banks.ram.name = "sram"', r"write \[banks.sram\]"),
        ("nrf52840", "banks.flash.waits = { 64MHz = 1, 64000kHz = 2 }", "one clock twice"),
        ("nrf52840", "banks.flash.waits = [5, 2]", "least first"),
        ("nrf52840", 'banks.flash.waits = "3"', "cannot be '3'"),
        ("nrf52840", 'banks.flash.mode = "qio"', "both `mode` and `clock`"),
        ("esp32", 'banks.flash = { mode = "qio", clock = "50MHz", waits = 3 }', "either"),
        ("alife7", "npu.clock_hz = 100_000_000", "unknown key `clock_hz`"),
    ],
)
def test_a_key_that_could_be_misread_is_refused_with_what_to_write(base, text, words):
    with pytest.raises(InputError, match=f"mine.toml.*{words}"):
        like(base, text)


@pytest.mark.parametrize(
    "text",
    [
        'banks.sram = { size = "64K", new = true }',
        'banks.sram = { size = "64K", origin = 0x30000000 }',
        'banks.psram.size = "64K"',
        'banks.slow = { size = "64K", waits = 12 }',
        'banks.qspi = { size = "64K", kind = "flash" }',
    ],
)
def test_a_bank_that_is_said_to_be_new_or_plainly_is_gets_added(text):
    assert [bank.size for bank in like("nrf52840", text).banks] == [K * K, 256 * K, 64 * K]


def test_a_new_cache_that_a_bank_names_takes_the_place_of_the_old_one():
    mine = like("nrf52840", f'caches.mine = {CACHE}\nbanks.flash.caches = ["mine"]')
    assert ([cache.name for cache in mine.caches], mine.notes) == (["mine"], ())


def test_a_step_of_wait_states_holds_for_all_clocks_below_it():
    bank = like("stm32l4r5zi", "banks.flash.waits = { 100MHz = 1 }").banks[0]
    assert [bank.waits_at(clock * MHZ) for clock in (80, 100, 120)] == [1, 1, 5]


def test_wait_states_for_a_higher_clock_are_added_to_those_of_the_base():
    bank = like("stm32l4r5zi", 'clock = "140MHz"\nbanks.flash.waits.140MHz = 6').banks[0]
    assert [bank.waits_at(clock * MHZ) for clock in (80, 140)] == [3, 6]
    assert like("stm32l4r5zi", "banks.flash.waits.140MHz = 9").banks[0].waits_at(120 * MHZ) == 9


def test_wait_states_for_a_bank_hold_for_its_upper_part_too():
    (_, ram) = like("nrf5340", "banks.ram.waits = 7").banks
    assert (ram.size, ram.waits_at(128 * MHZ)) == (448 * K, 7)


@pytest.mark.parametrize(
    ("text", "milliwatts"),
    [("", 42.2), ('clock = "80MHz"', None), ('clock = "80MHz"\npower = "0.03W"', 30)],
)
def test_a_chips_power_is_inherited_only_at_its_clock(text, milliwatts):
    assert like("stm32l4r5zi", text).power_mw == milliwatts


def test_a_bank_is_removed_by_its_right_name():
    assert [bank.name for bank in like("stm32f407vg", "banks.ccm = false").banks] == [
        "flash",
        "sram",
    ]
    with pytest.raises(InputError, match="Did you mean ccm"):
        like("stm32f407vg", "banks.ccmm = false")


def test_a_slower_chip_is_still_rated_for_the_clock_of_its_base():
    assert like("nrf52840", 'clock = "16MHz"').rated_hz == 64 * MHZ


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"banks.flash = {{}}\ncaches.l1 = {CACHE}", "cache l1 of mine has no effect"),
        ('banks.flash = {}\nbanks.flash2.size = "1M"', "flash2 of mine counts as RAM"),
        (
            f'banks.flash.caches = ["l1", "l2"]\ncaches.l1 = {CACHE}\ncaches.l2 = {CACHE}',
            "l1 counts, and l2 does not",
        ),
    ],
)
def test_a_valid_file_that_may_not_do_what_was_meant_opens_with_a_note(text, words):
    assert words in chip(PLAIN + text).notes[0]


def flash_with(key, word):
    return flash(f'{key} = "{word}"' + (', clock = "40MHz"' if key == "mode" else ""))


@pytest.mark.parametrize(("key", "word"), [("technology", "mram"), ("mode", "qio")])
def test_a_banks_word_has_any_letter_case_and_a_wrong_one_gets_the_choices(key, word):
    assert getattr(flash_with(key, word.upper()), key) == word
    with pytest.raises(InputError, match=rf"no {key} '{word}\.'. Did you mean {word}\? The choi"):
        flash_with(key, word + ".")
