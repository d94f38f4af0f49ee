"""Target files, and the same answers on every core that QEMU has."""

import shutil
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.command import results, tmbench
from tests.support.elf import symbol
from tests.support.models import dense, save
from tests.support.programs import script
from tmbench import bench
from tmbench.base.errors import InputError
from tmbench.base.paths import TARGETS
from tmbench.hardware.target import built_in_targets, load_target
from tmbench.options.job import Job

UNDER_QEMU = [t.label for t in built_in_targets() if t.machine.simulators[0].name == "qemu"]
STM32 = needs.ROOT / "examples/stm32f405/stm32f405.toml"


def spread(label):
    """Leaves a variant such as cortex-m4+nofp to `make test-full`."""
    return pytest.param(label, marks=pytest.mark.full if "+" in label else ())


def test_every_target_file_loads():
    assert {t.name for t in built_in_targets()} == {
        path.stem for path in TARGETS.glob("machines/*.toml")
    }
    defaults = {name: load_target(name).variant for name in ("cortex_m_qemu", "xtensa")}
    assert defaults == {"cortex_m_qemu": "cortex-m4", "xtensa": "lx106"}


@pytest.mark.parametrize("target", [spread(label) for label in UNDER_QEMU])
@pytest.mark.parametrize(
    "file",
    [
        "mlperf_tiny/kws_ref_model.tflite",
        pytest.param("tflm/person_detect.tflite", marks=pytest.mark.full),
    ],
)
def test_gives_the_manifests_crcs_and_repeats_its_ticks(file, target):
    needs.wheel()
    needs.target(target)
    first, second = (
        bench.run(Job(model=str(needs.shared("models") / file), target=target)) for _ in "12"
    )
    assert first.status == "passed", first.error
    assert list(first.output_crc32) == needs.manifest()[file]["output_crc32"]
    assert (first.verified, first.unit) == ("exact", "instructions")
    assert (first.ticks, first.layers) == (second.ticks, second.layers)


def test_the_example_board_counts_what_a_listed_one_does():
    needs.target("cortex_m_qemu")
    own, listed = results("run", save(dense()), "-t", STM32, "-t", "cortex_m_qemu:cortex-m4")
    assert (own["target"], own["unit"], own["status"]) == ("stm32f405", "instructions", "passed")
    assert own["ticks"]["median"] == listed["ticks"]["median"]
    assert own["output_crc32"] == listed["output_crc32"]


def test_a_board_with_its_own_linker_script_and_a_probe_that_never_exits():
    needs.target("cortex_m_qemu")
    board = Path(shutil.copytree(STM32.parent, "my board"))
    built = bench.build(Job(model=str(save(dense())), target=str(board / STM32.name)))
    own = (built.folder / "link.ld").read_text().replace("0x20000000", "0x20004000")
    (board / "own.ld").write_text(own.replace("LENGTH = 131072", "LENGTH = 65536"))
    qemu = [*load_target(str(STM32)).machine.simulators[0].command[:-1]]
    script(board / "probe", f"subprocess.run({qemu} + arguments); time.sleep(600)")
    text = STM32.read_text().replace("sources =", 'linker_script = "own.ld"\nsources =')
    text = text.replace(
        '"probe-rs", "run", "--chip", "STM32F405RGTx", "--no-catch-hardfault"', '"./probe"'
    )
    (board / STM32.name).write_text(text)
    (result,) = results("run", "model.tflite", "-t", board / STM32.name, "--simulator", "probe")
    assert (result["status"], result["simulator"]) == ("passed", "probe")
    assert symbol(built.elf, "model_arena")[0] > 0x20004000


def test_flags_and_another_compiler_are_used_and_recorded():
    needs.target("cortex_m_qemu")
    script("tools/my-g++", "os.execvp('arm-none-eabi-g++', ['arm-none-eabi-g++', *arguments])")
    arguments = ["run", save(dense()), "-t", "cortex_m_qemu:cortex-m3"]
    (usual,) = results(*arguments)
    (changed,) = results(*arguments, "--cflags=-O0", "--toolchain-prefix", "tools/my-")
    assert changed["provenance"]["flags"].endswith("-O0")
    assert changed["provenance"]["compiler"].endswith("tools/my-g++")
    assert changed["ticks"]["median"] > 2 * usual["ticks"]["median"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("stack_size", "stack_sise", "unknown key `stack_sise`"),
        ('"cortex-m4"', '"cortex-m44"', "Did you mean cortex-m4"),
        ("0x20000000", "0x08000100", "overlap"),
        ('"128K"', '"12 apples"', "not a size"),
        ('"4K"', '"128K"', "leaves no room"),
        ("stack_size", 'simd = "helium"\nstack_size', 'cortex-m4 cannot have `simd = "helium"'),
        ('"cortex-m4"', '"cortex-m33+nodsp"\nsimd = "dsp"', "cannot have `simd"),
        ('"cortex-m4"', '"cortex-m3"\nfpu = "fpv4-sp-d16"', "cannot have an `fpu`"),
        ("[regions]", "[regions", "not valid TOML"),
    ],
)
def test_a_bad_target_file_is_refused_with_its_name_and_the_cause(old, new, words):
    Path("board.toml").write_text(STM32.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"board.toml.*{words}"):
        load_target("board.toml")


@pytest.mark.parametrize(
    ("spelling", "core", "float_abi"),
    [
        ("cortex_m_generic:cortex-m4", "cortex-m4+nofp", "soft"),
        ("cortex_m_generic:cortex-m4+sfp", "cortex-m4+sfp", "softfp"),
        ("cortex_m_generic:cortex-m33+nodsp", "cortex-m33+nodsp+nofp", "soft"),
        ("cortex_m_qemu:cortex-m0", "cortex-m0", "soft"),
        ("cortex_m_qemu:cortex-m4+fp", "cortex-m4", "hard"),
        ("cortex_m_qemu:cortex-m55", "cortex-m55", "hard"),
        ("riscv32_generic:riscv32", "rv32imc", "soft"),
        ("xtensa:hifi4", "cadence", None),
    ],
)
def test_tflms_spellings(spelling, core, float_abi):
    found = load_target(spelling).core
    assert (found.name, found.float_abi) == (core, float_abi)


def test_a_target_file_from_windows_reads_the_same():
    Path("board.toml").write_text(STM32.read_text())
    clean = load_target("board.toml")
    Path("board.toml").write_text(STM32.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_target("board.toml") == clean


def test_a_mistyped_target_gets_a_suggestion():
    done = tmbench("run", save(dense()), "-t", "corstone300", expect=2)
    assert "Did you mean cortex_m_corstone_300?" in done.stderr


def test_targets_lists_cores_and_whose_memory_it_is():
    text = tmbench("targets").stdout
    assert all(target.label in text for target in built_in_targets())
    assert "The simulator has itcm 512 KiB" in text
    assert "not an ESP32's" in text
