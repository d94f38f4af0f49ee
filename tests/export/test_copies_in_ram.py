"""An export that spends RAM makes its own copies, in a firmware with a usual linker script."""

from pathlib import Path

import pytest

from tests.export.project import Project, Shipped, call, statuses
from tests.support import needs
from tests.support.models import dense, save
from tmbench.check.reference import run_reference
from tmbench.exporter import export
from tmbench.model.reader import read_model
from tmbench.model.samples.inputs import random_sample
from tmbench.options.job import Job

RAM = 0x20000000
FULL = pytest.mark.full


@pytest.mark.parametrize(
    ("toolchain", "flags"),
    [
        ("gcc", "-O2"),
        ("clang", "-O2"),
        pytest.param("gcc", "-O0", marks=FULL),
        pytest.param("gcc", "-Os -flto -ffunction-sections", marks=FULL),
        pytest.param("clang", "-O0", marks=FULL),
    ],
)
def test_weights_and_loops_reach_ram_and_the_figures_count_them(toolchain, flags):
    needs.wheel()
    needs.tools("arm-none-eabi-gcc", "qemu-system-arm", "clang", "ld.lld")
    path = save(dense((256, 64, 64, 16)))
    # The M33's code for this chip also runs on the M4 that the test's firmware is written for.
    job = Job(model=str(path), target="rp2350", spend_ram="16K")
    result = export(job, Path("made/net"), "net").result
    model = read_model(path)
    samples = [random_sample(model.graph, seed) for seed in range(5)]
    expected = tuple(outputs[0] for outputs in run_reference(model, samples).outputs)
    shipped = Shipped(Path("made/net"), result, b"".join(s[0] for s in samples), expected, "int8")

    project = Project("m4", toolchain, shipped, flags=f"{flags} -DSELF_TEST")
    project.build_as_an_ide("-Wall -Wextra -Werror -Wa,--fatal-warnings")
    lines = project.run()
    shipped.assert_right(lines["net"])
    assert statuses(lines["self-test"]) == [0]

    symbols = (line.split() for line in call("arm-none-eabi-nm -S app.elf").splitlines())
    in_ram = {s[3]: int(s[1], 16) for s in symbols if len(s) == 4 and int(s[0], 16) >= RAM}
    loops = sum(size for name, size in in_ram.items() if name.startswith("net_loop_"))
    assert 0 < in_ram["net_copies"] == result.ram.copies < result.flash.weights
    assert loops > 0 and loops == pytest.approx(result.ram.static, abs=16)
    assert result.ram.total <= 16 << 10
