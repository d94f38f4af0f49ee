"""The product as a user gets it: from a wheel, in another folder, with or without the reference."""

import json
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.command import tmbench
from tests.support.models import dense, save

COMMANDS = [
    "analyze",
    "build",
    "run",
    "parse",
    "compare",
    "report",
    "compress",
    "export",
    "targets",
    "doctor",
]


def test_the_main_job_runs_from_a_wheel_and_is_unchecked_without_the_reference():
    needs.wheel()
    needs.target("cortex_m_corstone_300")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()]
    subprocess.run(build, cwd=needs.ROOT, check=True)
    site = Path("site").absolute()
    zipfile.ZipFile(*Path().glob("*.whl")).extractall(site)
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if "tmbench" not in package.name:
            (site / package.name).symlink_to(package)
    before = sorted((site / "tmbench").rglob("*"))

    def run(*arguments):
        # Without its own site folder, Python cannot find the checkout.
        command = [sys.executable, "-S", "-B", "-m", "tmbench", *arguments, "--json", "-"]
        variables = {"PYTHONPATH": str(site), "PATH": "/usr/local/bin:/usr/bin:/bin"}
        return json.loads(subprocess.check_output(command, env=variables))["results"][0]

    run("build", "--target", "cortex_m_corstone_300", save(dense()))
    assert run("run")["verified"] == "exact"
    (site / "tflite_micro").unlink()
    result = run("run")
    assert (result["status"], result["verified"]) == ("passed", "unchecked")
    assert "wheel is not installed" in result["check"]["reason"]
    assert sorted((site / "tmbench").rglob("*")) == before


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_text_has_examples_and_fits_80_columns(command):
    text = tmbench(command, "--help", env={"COLUMNS": "80"}).stdout
    assert f"tmbench {command}" in text.partition("Examples:")[2]
    assert max(map(len, text.splitlines())) <= 80


def test_a_mistyped_command_gets_a_suggestion_and_the_shell_completes():
    assert "Did you mean 'tmbench analyze'" in tmbench("analyse", expect=2).stderr
    typed = {"COMP_WORDS": "tmbench run -t cortex_m_c", "COMP_CWORD": "3"}
    done = tmbench(env=typed | {"_TMBENCH_COMPLETE": "bash_complete"})
    assert done.stdout.split() == ["plain,cortex_m_corstone_300"]
