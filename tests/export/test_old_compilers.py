"""Exports build with GCC 7 and later.

TMBENCH_TEST_OLD_ARM_GCC and TMBENCH_TEST_OLD_HOST_GCC each name an old compiler by its prefix, as
--toolchain-prefix does. Without them, only the source is held to what GCC 7 knows.
"""

import os
import re
from functools import partial
from pathlib import Path

import pytest

import tmbench as api
from tests.export.networks import MODELS
from tests.export.project import Project, call, shipped, statuses
from tests.kernels.test_builds import every_engine
from tests.operators.test_builds import one_of_each
from tests.support import needs, rig, without
from tests.support.models import save
from tmbench.base.paths import TEMPLATES

MLPERF = ("kws_ref_model", "ad01_int8", "pretrainedResnet_quant", "vww_96_int8", "str_ww_ref_model")
CORES = ("m0plus", "m4", "m7")
# Add to these only what GCC 7 has, and run the other tests of this file.
GCC_7_BUILT_INS = {
    *("abs", "assume_aligned", "ceilf", "clz", "clzll", "cosf", "exp", "expect", "fabs", "fabsf"),
    *("floorf", "fmaxf", "fminf", "fmodf", "inff", "isfinite", "isnan", "logf", "memcpy", "memset"),
    *("memcmp", "nanf", "sinf", "sqrtf", "unreachable"),
}
GCC_7_ATTRIBUTES = {
    *("always_inline", "may_alias", "maybe_unused", "noclone", "noinline", "section", "used"),
    *("vector_size", "aligned"),
}
GCC_7_PRAGMAS = {"GCC diagnostic", "GCC optimize"}


def old_prefix(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} names no compiler")


def as_gcc_7_sees(sources, cpu):
    """The preprocessed text, without that of the system's headers."""
    Path("all.cc").write_text("".join(f'#include "{source}"\n' for source in sources))
    text = call(f"arm-none-eabi-g++ -std=c++17 -mthumb {cpu} -U__GNUC__ -D__GNUC__=7 -E all.cc")
    parts = re.split(r'(?m)^# \d+ "(.*)".*$', text)
    ours = (str(TEMPLATES), "out/")
    return "".join(t for f, t in zip(parts[1::2], parts[2::2], strict=True) if f.startswith(ours))


@pytest.mark.parametrize("core", ["m0plus", "m4"])
def test_the_source_uses_nothing_that_gcc_7_lacks(core, monkeypatch):
    needs.tools("arm-none-eabi-g++")
    target = f"cortex_m_qemu:cortex-{core}"
    model = every_engine(target, monkeypatch)
    with monkeypatch.context() as patch:
        without.any_compiler(patch)  # nothing need be run
        api.export(model, "out", target=target)
    headers = [h for h in (TEMPLATES / "kernels").rglob("*.h") if "helium" not in h.name]
    cpu = f"-mcpu=cortex-{core} " + "-mfloat-abi=hard" * (core == "m4")
    text = as_gcc_7_sees(headers, cpu) + as_gcc_7_sees(Path("out").glob("*.cc"), cpu)
    assert "multiply_q31" in text
    assert "take_crc" in text
    assert set(re.findall(r"__builtin_(\w+)", text)) <= GCC_7_BUILT_INS
    lists = re.findall(r"__attribute__\(\(([\w, ]+)|\[\[([\w:, ]+)\]\]", text)
    assert set(re.findall(r"[\w:]+", " ".join(map("".join, lists)))) <= GCC_7_ATTRIBUTES
    assert set(re.findall(r"#pragma (\w+ \w+)", text)) <= GCC_7_PRAGMAS
    assert not re.search(r"\basm(__)?\s+(volatile\s+)?inline\b", text)


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("name", [*MLPERF, *MODELS])
def test_an_export_passes_its_self_test_with_an_old_arm_gcc(name, core):
    prefix = old_prefix("TMBENCH_TEST_OLD_ARM_GCC")
    model = name if name in MODELS else needs.shared(f"models/mlperf_tiny/{name}.tflite")
    export = shipped(model, core, toolchain_prefix=prefix)
    project = Project(core, "gcc", export, flags="-O2 -Wall -Wextra -Werror -DSELF_TEST")
    project.cc, project.cxx = f"{prefix}gcc", f"{prefix}g++"
    project.build_as_an_ide()
    lines = project.run()
    export.assert_right(lines["net"])
    assert statuses(lines["self-test"]) == [0]


@pytest.mark.parametrize("core", CORES)
def test_every_engine_with_an_old_arm_gcc(core, monkeypatch):
    prefix, target = old_prefix("TMBENCH_TEST_OLD_ARM_GCC"), f"cortex_m_qemu:cortex-{core}"
    result = api.run(every_engine(target, monkeypatch), target=target, toolchain_prefix=prefix)
    assert result.verified in ("exact", "close"), result.error or result.check


@pytest.mark.parametrize(
    "target", ["x86", "cortex_m_qemu:cortex-m0plus", "cortex_m_qemu:cortex-m4"]
)
@pytest.mark.parametrize("seed", [70, 71, 72])
def test_every_operator_and_type_with_an_old_gcc(seed, target, monkeypatch):
    prefix = old_prefix(f"TMBENCH_TEST_OLD_{'HOST' if target == 'x86' else 'ARM'}_GCC")
    monkeypatch.setattr(rig, "build_image", partial(rig.build_image, toolchain_prefix=prefix))
    monkeypatch.setattr(rig, "_SANITIZERS", "")
    rig.check(one_of_each(seed), target)


def test_every_portable_engine_with_an_old_host_gcc(monkeypatch):
    prefix = old_prefix("TMBENCH_TEST_OLD_HOST_GCC")
    result = api.run(every_engine("x86", monkeypatch), toolchain_prefix=prefix)
    assert result.verified in ("exact", "close"), result.error or result.check


@pytest.mark.parametrize("kind", MODELS)
def test_an_export_passes_its_self_test_with_an_old_host_gcc(kind):
    prefix = old_prefix("TMBENCH_TEST_OLD_HOST_GCC")
    api.export(save(MODELS[kind]()), "out", toolchain_prefix=prefix)
    Path("main.cc").write_text('#include "out/model.h"\nint main() { return model_self_test(); }')
    call(f"{prefix}g++ -std=c++17 -O2 -Wall -Wextra -Werror main.cc out/*.cc && ./a.out")
