"""The product as a user gets it: from a wheel, in another folder, with or without the reference."""

import json
import platform
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from hatchling.metadata.core import ProjectMetadata
from hatchling.plugin.manager import PluginManager

from tests.support import needs
from tests.support.models import dense, save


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
    assert run("run")["check"]["reference_name"] == "LiteRT"
    (site / "ai_edge_litert").unlink()
    result = run("run")
    assert (result["status"], result["verified"]) == ("passed", "unchecked")
    assert "wheel is not installed" in result["check"]["reason"]
    assert sorted((site / "tmbench").rglob("*")) == before


def test_commands_that_need_no_compiler_work_without_posix():
    """As on Windows: no SIGHUP, no process groups and no reference."""
    windows = """
import os, signal, sys, tmbench.cli
del signal.SIGHUP, signal.SIGPROF, os.killpg
sys.modules["resource"] = sys.modules["tflite_micro"] = None
tmbench.cli.main()
"""

    def run(*arguments):
        command = [sys.executable, "-c", windows, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True)

    saved = needs.ROOT / "tests/pipeline/stored/0.1.0/results.json"
    model = save(dense())
    for command in (["--help"], ["analyze", model], ["compare", saved, saved], ["targets"]):
        assert (done := run(*command)).returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("libc", "wanted"), [(("glibc", "2.36"), 1), (("glibc", "2.17"), 0), (("", ""), 0)]
)
def test_the_reference_is_pinned_and_required_only_where_it_can_be_installed(
    libc, wanted, monkeypatch
):
    monkeypatch.setattr(platform, "libc_ver", lambda: libc)
    required = ProjectMetadata(str(needs.ROOT), PluginManager()).core.dependencies
    assert sum(line.startswith("tflite-micro==") for line in required) == wanted
