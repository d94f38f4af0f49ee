"""A compressed model gives the outputs of its twin, the same model with its weights unpacked."""

import pytest

from tests.jobs.test_memory import assert_inside
from tests.support import needs
from tests.support.elf import symbol
from tmbench import bench
from tmbench.options.job import Job

CORSTONE = "cortex_m_corstone_300"
MANIFEST = needs.manifest()
SAMPLES = [
    file.removeprefix("compressed/").removesuffix(".tflite")
    for file, row in MANIFEST.items()
    if row.get("twin", file) != file
    and file.startswith("compressed/")
    and "bad_opcodes" not in file
]
ATTRIBUTE = '__attribute__((section(".bss.decoded")))'
ALTERNATE = {
    "x86": {"alt_mem_attr": ATTRIBUTE, "alt_mem_size": 32768},
    CORSTONE: {"alt_mem_region": "dtcm"},
    "cortex_m_qemu": {"alt_mem_attr": ATTRIBUTE, "alt_mem_size": 32768},
    "xtensa": {"alt_mem_attr": ATTRIBUTE, "alt_mem_size": 32768},
}


def job(name, target="x86", **options):
    needs.wheel()
    needs.target(target)
    model = needs.shared(f"models/compressed/{name}.tflite")
    return Job(model=str(model), target=target, iterations=1, **options)


@pytest.mark.parametrize(
    ("name", "target", "alternate"),
    [
        # CI gives each sample one of the eight settings.
        pytest.param(
            name, target, alternate, marks=[] if n % 8 == 2 * t + alternate else [pytest.mark.full]
        )
        for n, name in enumerate(SAMPLES)
        for t, target in enumerate(ALTERNATE)
        for alternate in (False, True)
    ],
)
def test_gives_its_twins_output(name, target, alternate):
    result = bench.run(job(name, target, **(ALTERNATE[target] if alternate else {})))
    assert result.status == "passed", result.error or result.failures
    twin = MANIFEST[MANIFEST[f"compressed/{name}.tflite"]["twin"]]
    assert list(result.output_crc32) == twin["output_crc32"]
    assert result.decompression.ticks == sum(e.ticks for e in result.decompression.events) > 0
    assert bool(result.ram.alt_mem) == alternate
    if "onetable" in name:
        assert result.verified == "unchecked"
        assert "TFLM reads past" in result.check.reason
    else:
        assert result.verified == "exact"


def test_decoding_by_blocks_saves_flash_without_costing_ram():
    packed, twin = (
        bench.run(job(name, CORSTONE)) for name in ("ad01_pt2_decode", "ad01_pt2_binned")
    )
    assert packed.flash.total < 0.4 * twin.flash.total
    assert packed.arena.total < 8000
    decodes = [layer.ticks for layer in packed.layers if layer.op == "TFLM_DECODE"]
    assert decodes == [event.ticks for event in packed.decompression.events]
    assert sum(layer.ticks for layer in packed.layers) == pytest.approx(packed.ticks.median, 1e-4)


def test_in_the_metadata_format_a_layers_ticks_include_its_decoding():
    legacy, decode = (bench.run(job(f"ad01_pt2_{f}", CORSTONE)) for f in ("legacy", "decode"))
    assert legacy.decompression == decode.decompression
    assert sum(layer.ticks for layer in legacy.layers) == sum(
        layer.ticks for layer in decode.layers
    )


def test_the_alternate_buffer_lies_in_the_region_asked_for():
    built = bench.build(job("ad01_pt2_decode", CORSTONE, alt_mem_region="dtcm", alt_mem_size=20000))
    assert_inside(built.elf, "model_alt_mem", "dtcm")
    assert symbol(built.elf, "model_alt_mem")[1] == 20000
    assert built.result.arena.total < 2048


def test_what_does_not_fit_the_alternate_memory_goes_to_the_arena_and_is_named():
    # The blocks of the two narrow layers take a little over 1 KB, and the others 2.5 or 4.
    result = bench.run(job("ad01_pt2_decode", CORSTONE, alt_mem_region="dtcm", alt_mem_size=2048))
    assert result.verified == "exact"
    moved = [note for note in result.notes if "goes to the arena" in note]
    assert 0 < len(moved) < len(result.decompression.events)


def test_a_file_whose_operators_the_compressor_mixed_up_is_refused():
    error = bench.run(job("micro_speech_pc2_decode_bad_opcodes")).error
    assert error.exit_code == 2
    assert "SOFTMAX" in error.message
