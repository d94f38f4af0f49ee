"""Arduino's builder builds the example with a Nano 33 BLE's flags, and QEMU runs it."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import tmbench as api
from tests.export.networks import MODELS
from tests.export.project import call
from tests.export.test_old_compilers import MLPERF, old_prefix
from tests.kernels.test_builds import every_engine
from tests.operators.test_builds import one_of_each
from tests.support import needs, rig, without
from tests.support.command import tmbench
from tests.support.models import dense, save
from tmbench.base.commands import split_words
from tmbench.base.errors import InputError
from tmbench.suite.calibration.times import read_times

HERE = Path(__file__).parent
LIBRARY = Path("my libraries/net")
CXX14 = "-std=gnu++14 -w -DTMBENCH_CXX14_WILL_DO"
NANOSECONDS_AN_INSTRUCTION = 16  # as QEMU is told below


def exported(model, **options):
    needs.wheel()
    needs.target("nano33ble")
    return api.export(model, LIBRARY, name="net", arduino=True, target="nano33ble", **options)


def example(prefix="arm-none-eabi-"):
    """Builds and runs it, and returns what it printed."""
    needs.tools("arduino-builder")
    platform = Path("hardware/test/arm")
    if not platform.exists():
        shutil.copytree(HERE / "arduino", platform)
        for name in ("board.c", "board.h", "link.ld"):
            shutil.copy(HERE / "firmware" / name, platform / "cores/stand_in")
        Path("built").mkdir()
    folders = [("hardware", "/usr/share/arduino-builder"), ("hardware", "hardware")]
    folders += [("tools", "hardware"), ("libraries", LIBRARY.parent), ("build-path", "built")]
    command = [
        "arduino-builder",
        "-compile",
        "-fqbn=test:arm:nano",
        f"-prefs=compiler.prefix={prefix}",
    ]
    command += [f"-{option}={Path(folder).absolute()}" for option, folder in folders]
    sketch = LIBRARY.absolute() / "examples/SelfTest/SelfTest.ino"
    built = subprocess.run([*command, sketch], capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, ""), built.stdout + built.stderr
    return call(
        "timeout 120 qemu-system-arm -M mps2-an386 -display none -semihosting -icount shift=4 "
        "-kernel built/app.elf 2>&1"
    ).splitlines()


def build_as_cxx14(monkeypatch, prefix=None):
    build_image = rig.build_image

    def as_cxx14(*arguments, cflags):
        return build_image(*arguments, cflags=CXX14, toolchain_prefix=prefix)

    monkeypatch.setattr(rig, "build_image", as_cxx14)


def assert_passes_in_time(model, prefix="arm-none-eabi-", within=0.1, **options):
    result = exported(model, **options).result
    verdict, _, line = example(prefix)
    assert verdict == "Self-test: passed"
    (measured,) = read_times(*split_words(line))
    assert measured.model == Path(model).name
    instructions = measured.seconds * 1e9 / NANOSECONDS_AN_INSTRUCTION
    assert instructions == pytest.approx(result.ticks.median, rel=within)


def test_the_example_passes_and_prints_a_time_that_calibrate_takes():
    """The portable kernels have no assembly, so their speed shows the level of optimisation."""
    assert_passes_in_time(
        save(MODELS["int8"](), 'a "b" \\ * ??) $(c) %s=é.tflite'), within=0.02, kernels="portable"
    )


@pytest.mark.full
@pytest.mark.parametrize("old_gcc", [False, True])
@pytest.mark.parametrize("name", [*MLPERF, *MODELS])
def test_each_kind_of_model_is_as_fast_as_its_header_says(name, old_gcc):
    prefix = old_prefix("TMBENCH_TEST_OLD_ARM_GCC") if old_gcc else "arm-none-eabi-"
    ours = name in MODELS
    model = save(MODELS[name]()) if ours else needs.shared(f"models/mlperf_tiny/{name}.tflite")
    assert_passes_in_time(model, prefix)


def test_new_weights_are_built_and_wrong_ones_give_no_time():
    exported(save(dense()), arena="external")
    assert example()[0] == "Self-test: passed"
    first = Path("built/app.elf").read_bytes()
    exported(save(dense(seed=1)), arena="external")
    assert example()[0] == "Self-test: passed"
    assert Path("built/app.elf").read_bytes() != first

    weights, unit = LIBRARY / "src/net_weights.h", LIBRARY / "src/net_memory.cpp"
    weights.write_text(re.sub(r"\\[0-3][0-7]{2}", r"\\125", weights.read_text(), count=9))
    unit.touch()
    assert example() == ["Self-test: FAILED with code 1"]


def test_every_operator_is_right_as_cxx14_with_gcc_7(monkeypatch):
    prefix = old_prefix("TMBENCH_TEST_OLD_HOST_GCC")
    build_as_cxx14(monkeypatch, prefix)
    rig.check(one_of_each(70))
    engines = every_engine("x86", monkeypatch)
    result = api.run(engines, cflags=CXX14, toolchain_prefix=prefix)
    assert result.verified in ("exact", "close"), result.error or result.check


@pytest.mark.parametrize(
    "target",
    [
        "cortex_m_qemu:cortex-m4",
        pytest.param("cortex_m_qemu:cortex-m0plus", marks=pytest.mark.full),
    ],
)
def test_every_engine_and_operator_is_right_as_cxx14(target, monkeypatch):
    """Several things of C++17 are errors there, and a constant array may fail to link."""
    build_as_cxx14(monkeypatch)
    rig.check(one_of_each(70), target)
    result = api.run(every_engine(target, monkeypatch), target=target, cflags=CXX14)
    assert result.verified in ("exact", "close"), result.error or result.check


def test_the_folder_is_a_library_and_nothing_else(monkeypatch):
    without.any_compiler(monkeypatch)
    arguments = ("export", save(dense()), "-t", "nano33ble", "-o", LIBRARY, "--name", "net")
    assert "SelfTest" in tmbench(*arguments, "--arduino").stdout
    assert {path.name for path in LIBRARY.glob("[a-z]*")} == {
        "library.properties",
        "src",
        "examples",
    }
    assert not list(LIBRARY.rglob("*.cc"))
    assert "name=net\n" in (LIBRARY / "library.properties").read_text()
    assert "leave out --archive" in tmbench(*arguments, "--arduino", "--archive", expect=2).stderr


@pytest.mark.parametrize("name", ["Arduino", "a\nincludes=b.h", "../a", "a b", "1a", ""])
def test_a_name_that_would_not_stay_a_name_is_refused(name):
    with pytest.raises(InputError, match="--name"):
        api.export(save(dense()), LIBRARY, name=name, arduino=True, target="nano33ble")
    assert not LIBRARY.exists()
