"""The log's form, and the parser on clean, noisy and damaged logs."""

import re
from contextlib import chdir, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.firmware.toy import result_of
from tests.support import needs
from tests.support.command import results, tmbench
from tests.support.models import dense, save
from tmbench.firmware.log import LogError, parse_log

UPSTREAM = {
    "corstone_300_fvp": (31, 2_820_774, "0xA4A6A6BE", 84_436),
    "x86_kws_csv": (13, 14_297, "0x1BC63A13", 28_272),
    "x86_compressed_metadata": (4, 1_670, "0xE21742B4", 25_792),
    "x86_compressed_decode": (6, 1_775, "0xE21742B4", 26_048),
    "x86_several_tensors": (68, 128, "0xAF4B2DC2", 16_736),
    "x86_short_crc": (4, 5_518, "0x01D0DD82", 24_000),
    "x86_streaming": (40, 94, "0x4B0BBE37", 16_032),  # 99, less the 5 that fit into CALL_ONCE
}
STAMPS = ["", "[12:03:{:02}.123] ", "2026-05-04T10:00:{:02}Z ", "[{:5}.000100] ", "10:0{}:11.5 -> "]


def upstream(name):
    return needs.shared(f"logs/{name}.log").read_bytes()


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    needs.target("cortex_m_qemu")
    with chdir(tmp_path_factory.mktemp("log")):
        arguments = [save(dense()), "-t", "cortex_m_qemu", "--embed-analysis"]
        return tmbench("run", *arguments, "--raw").stdout.encode()


def test_our_log_has_tflm_benchmarks_lines_in_its_order(ours):
    lines = [
        r"Configured arena size = \d+",
        r"C\+\+ compiler: arm-none-eabi-g\+\+",
        "TARGET=cortex_m_qemu",
        "Model SHA1:",
        "Model analysis:",
        '"Unique Tag","Total ticks across all events with that tag."',
        "Input CRC32: 0x[0-9A-F]+",
        *[r"FULLY_CONNECTED took \d+ ticks \(0 ms\)\."] * 3,
        r"FULLY_CONNECTED, \d+",
        r'"total number of ticks", \d+',
        "Output CRC32: 0x[0-9A-F]+",
        r"\[\[ Table \]\]: Arena",
        r"\[\[ Table \]\]: Allocations",
    ]
    assert re.search("$.*?^".join(lines), ours.decode(), re.MULTILINE | re.DOTALL)


def test_parse_gives_what_the_run_gave():
    needs.target("cortex_m_qemu")
    (run,) = results("run", save(dense()), "-t", "cortex_m_qemu")
    (parsed,) = results("parse", input=Path(run["provenance"]["log"]).read_text())
    for key in ("target", "runtime", "simulator", "unit", "ticks", "input_crc32", "output_crc32"):
        assert parsed[key] == run[key]
    assert [row["ticks"] for row in parsed["layers"]] == [row["ticks"] for row in run["layers"]]
    assert (parsed["verified"], parsed["flash"]["total"]) == ("unchecked", None)


@pytest.mark.parametrize("name", UPSTREAM)
def test_tflm_benchmarks_logs(name):
    (result,) = results("parse", needs.shared(f"logs/{name}.log"))
    figures = len(result["layers"]), result["ticks"]["median"], result["output_crc32"][0]
    assert (*figures, result["arena"]["total"]) == UPSTREAM[name]
    assert (result["layers"][0]["index"] is None) == (name == "x86_streaming")
    decompression = {"x86_compressed_metadata": 15, "x86_compressed_decode": 13}
    assert result["decompression"]["ticks"] == decompression.get(name)


def test_a_failed_run_is_an_error():
    (result,) = results("parse", needs.shared("logs/x86_failed.log"), expect=2)
    assert result["status"] == "error"
    assert "The run failed" in result["error"]["message"]


def test_ticks_that_are_all_zero_are_null():
    log = re.sub(rb"(took |, )\d+( ticks|\r?\n)", rb"\g<1>0\2", upstream("x86_short_crc"))
    result = result_of(log)
    assert {result.ticks.median, *(layer.ticks for layer in result.layers)} == {None}


def test_wrapped_ticks_are_named():
    log = upstream("x86_compressed_metadata").replace(b"took 1646 ", b"took -4294965650 ")
    result = result_of(log)
    assert (result.ticks.median, result.layers[1].ticks, result.layers[2].ticks) == (None, None, 22)
    assert "wrapped in event 1, DEPTHWISE_CONV_2D" in result.notes[0]


@pytest.mark.parametrize("theirs", [False, True])
@given(
    stamp=st.sampled_from(STAMPS),
    ending=st.sampled_from([b"\n", b"\r\n", b"\r\r\n", b"\n\r"]),
    colour=st.booleans(),
    noise=st.binary(max_size=200),
)
def test_a_serial_capture_reads_as_the_clean_log(ours, theirs, stamp, ending, colour, noise):
    clean = upstream("x86_compressed_decode") if theirs else ours
    paint = (b"\x1b[0;32m", b"\x1b[0m") if colour else (b"", b"")
    lines = [
        stamp.format(number % 10).encode() + line.join(paint)
        for number, line in enumerate(clean.splitlines())
    ]
    assert parse_log(ending.join([noise, *lines, noise])) == parse_log(clean)


@given(data=st.data())
def test_a_cut_off_log_is_never_a_result(ours, data):
    with pytest.raises(LogError):
        parse_log(ours[: data.draw(st.integers(0, ours.rindex(b" ok") + 2))])


@given(data=st.data())
def test_a_lost_line_is_an_error_or_changes_no_figure(ours, data):
    lines = ours.splitlines()
    del lines[data.draw(st.integers(0, len(lines) - 1))]
    whole = parse_log(ours)
    with suppress(LogError):
        found = parse_log(b"\n".join(lines))
        for field in ("first", "inferences", "events", "unit", "input_crcs", "outputs"):
            assert getattr(found, field) == getattr(whole, field)


@pytest.mark.parametrize("name", UPSTREAM)
def test_no_lost_or_garbled_line_changes_tflm_benchmarks_ticks(name):
    lines = upstream(name).splitlines()
    whole = parse_log(upstream(name))
    for index, line in enumerate(lines):
        for put in ([], [line + b" noise"]):
            with suppress(LogError):
                found = parse_log(b"\n".join(lines[:index] + put + lines[index + 1 :]))
                assert found.inferences == (UPSTREAM[name][1],)
                if put:
                    assert found.input_crcs == whole.input_crcs
                    assert found.outputs == whole.outputs


def test_a_log_copied_from_a_web_page(ours):
    for clean in (ours, upstream("x86_compressed_decode")):
        assert parse_log(clean.replace(b" ", "\xa0".encode())) == parse_log(clean)


@given(data=st.data(), junk=st.binary(max_size=30))
def test_any_damage_is_a_result_or_a_log_error(ours, data, junk):
    start = data.draw(st.integers(0, len(ours)))
    with suppress(LogError):
        assert parse_log(ours[:start] + junk + ours[start + len(junk) :]).events


def test_a_log_of_release_0_1_0():
    """The log has three samples. That release's firmware timed only the first."""
    result = result_of(Path(__file__).with_name("0.1.0.log").read_bytes())
    assert (result.status, result.unit, len(result.next_output_crc32)) == (
        "passed",
        "instructions",
        2,
    )
    assert result.ticks.samples == (result.ticks.worst,) == (8053,)
    assert [layer.op for layer in result.layers] == ["FULLY_CONNECTED"] * 3
