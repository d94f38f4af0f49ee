"""The lint keeps the package's imports in the order of its layers."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import needs


@pytest.mark.parametrize(
    ("path", "text"), [("loose.py", ""), ("base/upwards.py", "import tmbench.results\n")]
)
def test_the_lint_refuses_a_loose_module_and_an_import_upwards(path, text):
    shutil.copytree(needs.ROOT / "tmbench", "tmbench", ignore=shutil.ignore_patterns("*.pyc"))
    shutil.copy(needs.ROOT / "pyproject.toml", ".")
    Path("tmbench", path).write_text(text)
    lint = Path(sys.executable).with_name("lint-imports")
    done = subprocess.run([lint, "--no-cache"], capture_output=True, text=True)
    assert done.returncode == 1
    assert f"tmbench.{path.removesuffix('.py').replace('/', '.')}" in done.stdout
