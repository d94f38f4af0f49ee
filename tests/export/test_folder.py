"""What an export writes, says and leaves alone."""

import hashlib
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tmbench as api
from tests.export.networks import network, stream
from tests.export.project import call
from tests.support import needs, without
from tests.support.command import tmbench
from tests.support.graphs import constant, graph, op, tensor, with_custom
from tests.support.models import dense, save
from tmbench.base.errors import InputError, TmbenchError
from tmbench.runtimes.builtin import library

M4 = "cortex_m_qemu:cortex-m4"


@pytest.fixture
def no_compiler(monkeypatch):
    without.any_compiler(monkeypatch)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def self_tests(*folders, setup=""):
    """Links the exports, as (folder, name), into a C program that prints each self-test."""
    needs.tools("cc", "g++")
    includes = "".join(f'#include "{folder}/{name}.h"\n' for folder, name in folders)
    calls = "".join(f'printf("%d ", {name}_self_test());' for _, name in folders)
    Path("main.c").write_text(f"#include <stdio.h>\n{includes}int main(void) {{ {setup} {calls} }}")
    sources = " ".join(f"{folder}/{name}*.cc" for folder, name in folders)
    call(f"cc -std=c99 -Wall -Wextra -pedantic -Werror -c main.c && g++ -O1 main.o {sources}")
    return [int(word) for word in call("./a.out").split()]


@pytest.mark.parametrize(
    "options", [{}, pytest.param({"archive": True, "cflags": "-g"}, marks=pytest.mark.full)]
)
def test_the_same_model_and_options_give_the_same_bytes(options):
    needs.target(M4)
    for folder in ("first", "elsewhere/second"):
        api.export(save(dense(), f"{folder}.tflite"), folder, target=M4, **options)
    assert contents("first") == contents("elsewhere/second") != {}
    assert not Path("tmbench-build").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"target": "nrf52840"},
        pytest.param(
            {"target": M4, "optimize": "ram", "arena": "external"}, marks=pytest.mark.full
        ),
        pytest.param({"target": M4, "no_pass": "all", "arena_size": "8K"}, marks=pytest.mark.full),
    ],
)
def test_the_export_is_the_code_that_run_measures_and_its_header_says_the_cost(options):
    needs.target(M4)
    model = save(network("int8"))
    result = api.run(model, **options)
    api.export(model, "out", **options)
    built, shipped = contents(result.provenance.build_folder), contents("out")
    code = re.sub(rb"//.*\n#define tmbench .*\n", b"", shipped["model.cc"])
    assert code.replace(b"model_kernels/", b"kernels/") == built["model.cc"]
    for start in ("model_kernels/", "model_weights", "model_internal"):
        paths = [path for path in shipped if path.startswith(start)]
        assert paths, start
        for path in paths:
            assert shipped[path] == built[path.replace("model_kernels", "kernels")]
    header = shipped["model.h"].decode()
    for figure in (result.flash.total, result.ram.total, result.ticks.median, result.cycles.total):
        assert f" {figure:,} " in header
    assert f'MODEL_MODEL_SHA256 "{hashlib.sha256(model.read_bytes()).hexdigest()}"' in header
    assert f'MODEL_TMBENCH_VERSION "{api.__version__}"' in header
    assert "SPDX-License-Identifier: Apache-2.0" in header


def test_sections_are_named_for_a_chips_banks():
    needs.target(M4)
    api.export(save(dense()), "out", target="stm32h743zi", arena_region="DTCM")
    assert '".bss.tmbench.dtcm"))) uint8_t model_arena' in Path("out/model_memory.cc").read_text()
    assert "arena in dtcm" in Path("out/model.h").read_text()


def test_a_model_that_the_chip_cannot_hold_is_refused():
    needs.target(M4)
    with pytest.raises(InputError, match="nrf52840"):
        api.export(save(dense()), "out", target="nrf52840", arena_size="300K")
    assert not Path("out").exists()


def test_the_macros_size_static_buffers():
    api.export(save(stream()), "out", name="net", arena="external")
    source = """
        #include "net.h"
        static NET_INPUT0_TYPE frame[NET_INPUT0_DIM1][NET_INPUT0_DIM2];
        static const int shape[NET_OUTPUT0_RANK] = NET_OUTPUT0_SHAPE;
        static_assert(sizeof frame == 16 && NET_INPUT0_BYTES == 16 && NET_OUTPUT0_ELEMENTS == 12);
        static_assert(NET_INPUT0_SCALE == 1 / 74.0f && 1-NET_INPUT0_ZERO_POINT == 8);
        static_assert(NET_STATE_SIZE >= 48 && NET_ARENA_SIZE == NET_SCRATCH_SIZE + NET_STATE_SIZE);
    """
    command = ["g++", "-std=c++17", "-fsyntax-only", "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True, cwd="out")


def test_an_export_never_takes_another_models_weights():
    needs.wheel()
    api.export(save(dense(seed=1)), ".")
    api.export(save(dense(seed=2)), "lib")
    assert self_tests(("lib", "model")) == [0]


def test_two_exports_share_a_folder_and_no_function():
    needs.wheel()
    api.export(save(network("float", side=24)), "lib", name="front")  # an input that is generated
    api.export(save(network("int8", side=40)), "lib", name="back", seed=5)
    assert "kInputs" not in Path("lib/back_self_test.cc").read_text()
    assert self_tests(("lib", "front"), ("lib", "back")) == [0, 0]
    assert not re.search(r"\btmbench::", call("g++ -c lib/front.cc && nm -C front.o"))
    manifest = json.loads(Path("lib/library.json").read_text())
    listed = {name.strip("+<>") for name in manifest["build"]["srcFilter"]}
    assert listed == {path.name for path in Path("lib").glob("*.cc")}


def test_a_model_that_asks_for_more_data_exports():
    needs.wheel()
    frame = tensor([1, 1, 1, 8], "int8", 0.1)
    window = tensor([1, 3, 1, 8], "int8", 0.1, is_variable=True)
    model = graph(op("CIRCULAR_BUFFER", [frame], [window], cycles_max=3))
    api.export(save(with_custom(model)), "out")
    waits = "model_reset(); if (model_invoke() != TMBENCH_NEEDS_MORE_DATA) return 1;"
    assert self_tests(("out", "model"), setup=waits) == [0]


def test_a_model_that_cannot_take_random_input_is_refused_and_an_input_mends_it():
    needs.wheel()
    table = constant(np.arange(12).reshape(3, 4), "float32")
    model = save(
        graph(op("EMBEDDING_LOOKUP", [tensor([2], "int32"), table], [tensor([2, 4], "float32")]))
    )
    with pytest.raises(InputError, match="--input"):  # random indices are out of range
        api.export(model, "out")
    assert not Path("out").exists()
    np.save("rows.npy", np.int32([2, 0]))
    api.export(model, "out", input="rows.npy")
    assert self_tests(("out", "model")) == [0]


def test_without_a_compiler_it_is_written_and_says_what_was_not_done(no_compiler):
    exported = api.export(save(dense()), "out", target=M4)
    assert exported.result is None
    assert "not built, run or checked" in exported.notes[0]
    assert "it was not run" in Path("out/model.h").read_text()


def test_a_board_is_never_flashed():
    needs.target(M4)
    Path("board.toml").write_text(
        'architecture = "cortex_m"\ncpu = "cortex-m4"\n'
        '[regions]\nflash = { origin = 0x08000000, size = "1M", writable = false }\n'
        'ram = { origin = 0x20000000, size = "128K" }\n'
        "[simulators.probe]\nhardware = true\n"
        f'command = ["touch", "{Path("flashed").absolute()}"]\n'
    )
    exported = api.export(save(dense()), "out", target="board.toml")
    assert exported.result.flash.total
    assert not Path("flashed").exists()


def test_code_that_differs_from_tflm_is_not_written(monkeypatch):
    needs.wheel()
    real = library.byte_array
    monkeypatch.setattr(library, "byte_array", lambda data: real(data[::-1]))
    with pytest.raises(TmbenchError, match="Nothing was exported") as failure:
        api.export(save(dense()), "out")
    assert (failure.value.exit_code, Path("out").exists()) == (1, False)


@pytest.mark.parametrize("tool", ["make", "cmake"])
def test_cflags_reach_the_build_as_they_were_given(tool):
    needs.tools(tool, "g++")
    flag = '-DWORDS="a $(b) ${c} #d;e \\\\ */"'
    Path("probe.h").write_text(
        'static_assert(sizeof WORDS == sizeof "a $(b) ${c} #d;e \\\\ */");\n'
        "__attribute__((used)) static int probe;\n"
    )
    cflags = f"'{flag}' -include {Path('probe.h').absolute()}"
    api.export(save(dense()), "out", cflags=cflags)
    Path("CMakeLists.txt").write_text("project(a CXX)\nadd_subdirectory(out)")
    call("make -f out/model.mk out/model.o" if tool == "make" else "cmake -B b && cmake --build b")
    assert "probe" in call("nm $(find . -name model.o -o -name model.cc.o)")


def test_the_users_build_files_are_left_alone(no_compiler):
    Path("CMakeLists.txt").write_text("mine")
    notes = api.export(save(dense()), ".").notes
    assert "Left as yours, and not written: CMakeLists.txt." in notes
    Path("library.json").write_text("edited")
    api.export(save(dense(seed=1)), ".")
    assert [Path(name).read_text() for name in ("CMakeLists.txt", "library.json")] == [
        "mine",
        "edited",
    ]
    with pytest.raises(InputError, match="belongs to the export named model"):
        api.export("model.tflite", ".", name="model_memory")


def test_a_later_export_removes_what_it_no_longer_needs(no_compiler):
    api.export(save(network("int8")), "again")
    api.export(save(dense()), "again")
    api.export("model.tflite", "fresh")
    assert contents("again") == contents("fresh")


def test_a_folder_that_0_1_0_wrote_is_replaced(no_compiler):
    Path("out").mkdir()
    Path("out/model.cc").write_text("old")
    Path("out/.tmbench-export").write_text("model.cc\nmodel_weights.bin\n")
    api.export(save(dense()), "out")
    assert "model_invoke" in Path("out/model.cc").read_text()


@pytest.mark.parametrize(
    ("entry", "stand_in"),
    [
        (
            "out",
            """set(ESP_PLATFORM 1)
            macro(idf_component_register)
              cmake_parse_arguments(given "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
              add_library(found STATIC ${given_SRCS})
              target_include_directories(found PUBLIC ${given_INCLUDE_DIRS})
            endmacro()""",
        ),
        (
            "out/zephyr",
            """set(CONFIG_CPP y)
            macro(zephyr_library_named name)
              add_library(found STATIC "")
            endmacro()
            macro(zephyr_library_sources)
              target_sources(found PRIVATE ${ARGN})
            endmacro()
            macro(zephyr_include_directories)
              target_include_directories(found PUBLIC ${ARGN})
            endmacro()""",
        ),
    ],
    ids=["esp-idf", "zephyr"],
)
def test_frameworks_build_it_through_stand_ins_for_their_commands(entry, stand_in):
    needs.wheel()
    needs.tools("cmake")
    api.export(save(dense()), "out")
    Path("main.c").write_text('#include "model.h"\nint main(void) { return model_self_test(); }')
    Path("CMakeLists.txt").write_text(
        f"project(app C CXX)\n{stand_in}\nadd_subdirectory({entry})\n"
        "target_compile_options(found PRIVATE -Os -std=c++11)\n"
        "add_executable(app main.c)\ntarget_link_libraries(app found)\n"
    )
    call("cmake -B b && cmake --build b && b/app")


def test_only_the_kernels_in_use_are_exported():
    tmbench("export", save(dense()), "-o", "library")
    names = {path.name for path in Path("library").rglob("*.h")}
    assert not names & {"normalize.h", "depthwise.h", "decode.h", "runtime.h", "port.h"}
    assert "conv.h" in names


def test_a_file_of_the_users_is_never_replaced():
    save(dense())
    Path("src").mkdir()
    Path("src/model.cc").write_text("mine")
    assert "no export made it" in tmbench("export", "model.tflite", "-o", "src", expect=2).stderr
    assert [path.read_text() for path in Path("src").iterdir()] == ["mine"]
    tmbench("export", "model.tflite", "-o", "src", "--name", "net")
    before = Path("src/net_weights.h").read_bytes()
    tmbench("export", save(dense(seed=1)), "-o", "src", "--name", "net")
    assert Path("src/net_weights.h").read_bytes() != before


def test_a_name_that_is_not_a_c_identifier_is_refused():
    done = tmbench("export", save(dense()), "-o", "library", "--name", "my-model", expect=2)
    assert "C symbols" in done.stderr
