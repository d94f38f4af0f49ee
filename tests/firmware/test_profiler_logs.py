"""What MicroProfiler prints in people's own firmware."""

from contextlib import suppress

import pytest

from tests.support import needs
from tests.support.command import results
from tmbench.firmware.log import LogError, parse_log

LAYERS = [("CONV_2D", 9000), ("CONV_2D", 4000), ("RESHAPE", 20), ("FULLY_CONNECTED", 900)]
DENSE = [("FULLY_CONNECTED", ticks) for ticks in (300, 2500, 400)]
TOTAL = 13_920
HEADER = '"Unique Tag","Total ticks across all events with that tag."'


def events(layers=LAYERS):
    return [f"{tag} took {ticks} ticks (0 ms)." for tag, ticks in layers]


def csv(layers=LAYERS):
    return ['"Event","Tag","Ticks"', *(f"{i},{tag},{t}" for i, (tag, t) in enumerate(layers))]


def per_tag(rows=1, total=1):
    ticks = {"CONV_2D": 13000, "RESHAPE": 20, "FULLY_CONNECTED": 900}
    lines = [f"{tag}, {value * rows}" for tag, value in ticks.items()]
    return [HEADER, *lines, f'"total number of ticks", {TOTAL * total}']


def slower(by):
    return [(tag, ticks + by) for tag, ticks in LAYERS]


def parsed(lines, stamp=""):
    return parse_log("\r\n".join(stamp.format(n) + line for n, line in enumerate(lines)).encode())


FORMS = {
    "events": (events(), [TOTAL]),
    "noise inside": ([*events()[:2], "watchdog", *events()[2:]], [TOTAL]),
    "apart": (["a", *events(), "b", *events(slower(5000))], [TOTAL, TOTAL + 20_000]),
    "in a row": (events() + events(slower(1)) + events(), [TOTAL, TOTAL + 4, TOTAL]),
    "begun and ended midway": ([*events()[2:], "a", *events(), "b", *events()[:3]], [TOTAL]),
    "never cleared": (["a", *events(), "b", *events(LAYERS + slower(1))], [TOTAL, TOTAL + 4]),
    "one operator thrice": (events(DENSE), [3200]),
    "one operator thrice, twice": (events(DENSE * 2), [3200, 3200]),
    "an autoencoder": (
        events([("FULLY_CONNECTED", t) for t in (820, *[160] * 3, 10, 10, *[160] * 3, 820)]),
        [2620],
    ),
    "an NPU, in a row": (events([("ethos-u", 70)] * 2), [70, 70]),
    "one layer": (["a", *events([("ethos-u", 70)]), "b", *events([("ethos-u", 72)])], [70, 72]),
    "enclosed": (events([("invoke", TOTAL + 50), *LAYERS]), [TOTAL]),
    "with a summary": (["KeywordRunNIerations(1) took 14000 ticks (1 ms)", *events()], [TOTAL]),
    "with set-up": ([*events([("InitializeKeywordRunner", 77)]), "go", *events()], [TOTAL]),
    "compressed": (events([*LAYERS, ("DecompressToBufferWidth4_16", 300)]), [TOTAL]),
    "a loop": (events([("WHILE", 210), *[("ADD", 40), ("MUL", 60)] * 2, ("ABS", 30)]), [240]),
    "in cycles": ([f"{tag} took {ticks} cycles" for tag, ticks in LAYERS], [TOTAL]),
    "csv": (csv() + csv(slower(1)), [TOTAL, TOTAL + 4]),
    "csv of two in one": (csv(LAYERS * 2), [TOTAL, TOTAL]),
    "all three": (events() + csv() + per_tag(), [TOTAL]),
    "events and totals": ((events() + per_tag()) * 2, [TOTAL, TOTAL]),
    "totals": (per_tag() * 2, [TOTAL, TOTAL]),
    "totals whose rows add up": (per_tag() + per_tag(2), [TOTAL, TOTAL]),
    "totals never cleared": (per_tag() + per_tag(3, 2) + per_tag(6, 3), [TOTAL] * 3),
}


@pytest.mark.parametrize(
    "stamp", ["", "[12:03:{:02}.123] ", "I ({}) tflite: ", "10:00:{:02},5 -> "]
)
@pytest.mark.parametrize("form", FORMS)
def test_every_form(form, stamp):
    lines, ticks = FORMS[form]
    assert list(parsed(lines, stamp).inferences) == ticks


@pytest.mark.parametrize(
    "name", ["esp_idf", "profiler_log", "profiler_log_csv", "profiler_per_tag"]
)
def test_real_captures(name):
    (result,) = results("parse", needs.shared(f"faults/logs/{name}.log"))
    assert result["ticks"]["samples"] == [3_692_320] * (1 + (name == "profiler_log"))
    assert [layer["ticks"] for layer in result["layers"]] == [3120440, 410220, 2210, 150330, 9120]
    assert result["arena"]["total"] == (9200 if name == "profiler_per_tag" else None)


def test_the_allocators_lines_alone():
    parts = ("total 900", "head 700", "tail 200")
    lines = [f"[RecordingMicroAllocator] Arena allocation {part} bytes" for part in parts]
    row = "'Operator runtime data' used 40 bytes with alignment overhead (requested 36 bytes for 3 "
    arena = parsed([*lines, f"[RecordingMicroAllocator] {row}OpData structs)"]).arena
    assert (arena.non_persistent, arena.persistent, arena.allocations[0].requested) == (
        700,
        200,
        36,
    )


@pytest.mark.parametrize(
    "lines",
    [
        ["a", *events(), "b", *events(), "c", *events()],
        events() * 3,
        csv() * 3,
        (events() + per_tag()) * 2,
        per_tag() * 2,
    ],
)
def test_a_lost_or_garbled_line_is_an_error_or_changes_no_figure(lines):
    for index, line in enumerate(lines):
        for put in ([], [line[: len(line) // 2]], [line.replace("00", "0?", 1)]):
            with suppress(LogError):
                found = parsed(lines[:index] + put + lines[index + 1 :])
                assert set(found.inferences) == {TOTAL}, (index, put)


@pytest.mark.parametrize(
    "lines",
    [events([("FULLY_CONNECTED", 50)] * 4), [*events(), "SOFTMAX took 9"], per_tag()[:-1], ["hi"]],
    ids=["four layers or four inferences", "cut off", "no total", "no log"],
)
def test_what_cannot_be_known_is_refused(lines):
    with pytest.raises(LogError):
        parsed(lines)


@pytest.mark.parametrize(
    ("first", "second", "unit", "ticks"),
    [
        ("900 us", "8 us", "nanoseconds", [900_000, 8000]),
        ("900\u00b5s.", "8 microseconds", "nanoseconds", [900_000, 8000]),
        ("1.25 ms", "8 us", "nanoseconds", [1_250_000, 8000]),
        ("9000 ms", "8 ns", "nanoseconds", [9 * 10**9, 8]),
        ("900 cycles", "8 cycles", "cycles", [900, 8]),
        ("4294967290 us", "8 us", "nanoseconds", [None, 8000]),
    ],
)
def test_events_keep_their_unit(first, second, unit, ticks):
    found = parse_log(f"boot\nCONV_2D took {first}\nSOFTMAX took {second}\nbye\n".encode())
    assert (found.unit, [event.ticks for event in found.events]) == (unit, ticks)


def test_units_that_cannot_be_added_are_refused_and_other_times_are_named():
    with pytest.raises(LogError, match="in cycles and us"):
        parse_log(b"CONV_2D took 9 us\nSOFTMAX took 8 cycles\n")
    found = parse_log(b"CONV_2D took 9 us\nSOFTMAX took 8 us\nInvoke took 1 ms\n")
    assert found.inferences == (17_000,)
    assert "Invoke is not an operator" in found.notes[0]


def test_a_real_log_in_microseconds():
    (result,) = results("parse", needs.shared("faults/0.2.0/took_us.log"))
    assert (result["unit"], result["ticks"]["median"]) == ("nanoseconds", 2_710_000)
