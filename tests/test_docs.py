"""The docs' commands run, their links lead somewhere, and their generated page is current."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from scripts.write_operators_page import page
from tests.support import needs
from tests.support.command import shell, tmbench

PAGES = [needs.ROOT / "README.md", *sorted((needs.ROOT / "docs").rglob("*.md"))]
PIPELINES = needs.ROOT / "docs/pipelines.md"


def blocks(path, language):
    return re.findall(rf"^```{language}\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def _clone():
    """Sets up the files that a user has after `make demo`."""
    needs.wheel()
    needs.target("x86")
    needs.target("cortex_m_qemu")
    shutil.copytree(needs.ROOT / "examples", "examples")
    shell("python examples/make_kws.py examples/kws.tflite")
    Path("tmbench.toml").write_text(blocks(PIPELINES, "toml")[0])


@pytest.mark.usefixtures("_clone")
@pytest.mark.parametrize("path", [p for p in PAGES if blocks(p, "sh")], ids=lambda path: path.name)
def test_the_commands_of_a_page(path):
    shell("".join(block for block in blocks(path, "sh") if not block.startswith("make ")))


@pytest.mark.usefixtures("_clone")
def test_the_examples_of_the_python_api():
    code = "\n".join(blocks(needs.ROOT / "docs/python.md", "python"))
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "exact" in printed and "model.tflite" in printed
    assert "Cycles grew" in Path("report.html").read_text()


@pytest.mark.usefixtures("_clone")
def test_the_ci_examples():
    github, gitlab = map(yaml.safe_load, blocks(PIPELINES, "yaml"))
    tmbench("run", "--config", "tmbench.toml", "--json", "main.json")
    steps = [step.get("run", "") for step in github["jobs"]["models"]["steps"]]
    shell("\n".join(s for s in steps if s.startswith("tmbench")), GITHUB_STEP_SUMMARY="summary.md")
    assert "| no change |" in Path("summary.md").read_text()
    for index in "12":
        shell("\n".join(gitlab["measure"]["script"]), CI_NODE_INDEX=index, CI_NODE_TOTAL="2")
    shell("\n".join(gitlab["gate"]["script"]))
    assert 'tests="2" failures="0"' in Path("junit.xml").read_text()

    # A job that fails its own budget still reaches the reports.
    for index in "12":
        options = [f"--shard={index}/2", "--max-ram=1", f"--json=shard-{index}.json"]
        tmbench("run", "--config", "tmbench.toml", *options, expect=1)
    with pytest.raises(subprocess.CalledProcessError):
        shell("\n".join(gitlab["gate"]["script"]))
    assert "over the budget" in Path("junit.xml").read_text()


@pytest.mark.usefixtures("_clone")
def test_the_board_file_and_the_c_example_build():
    Path("board.toml").write_text(blocks(needs.ROOT / "docs/targets.md", "toml")[0])
    tmbench("build", "examples/kws.tflite", "--target", "board.toml")
    tmbench("export", "examples/kws.tflite", "-o", ".", "--name", "kws")
    Path("use.c").write_text(blocks(needs.ROOT / "docs/export.md", "c")[0])
    shell("cc -Wall -Wextra -Werror -c use.c")


def test_links_lead_to_files_and_the_readme_lists_every_page():
    for path in PAGES:
        links = re.findall(r"\]\((?!https:)([^)#]+)[^)]*\)", path.read_text())
        assert not [link for link in links if not (path.parent / link).exists()]
    listed = PAGES[0].read_text()
    assert not [path for path in PAGES[1:] if path.relative_to(needs.ROOT).as_posix() not in listed]


def test_links_lead_to_headings():
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    for path in (*PAGES, needs.ROOT / "CHANGELOG.md"):
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#([^)]*)\)", path.read_text()):
            assert anchor in anchors(path.parent / file if file else path), (path.name, anchor)


def test_the_table_of_operators_is_current():
    assert (needs.ROOT / "docs/appendix/operators.md").read_text() == page(), "run `make docs`"


def test_the_examples_of_chip_files_load():
    examples = blocks(needs.ROOT / "docs/chips.md", "toml")
    assert examples
    for number, example in enumerate(examples):
        Path(f"chip{number}.toml").write_text(example)
        assert "Wait states" in tmbench("targets", f"chip{number}.toml").stdout
