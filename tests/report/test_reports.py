"""Every report, read back by a real reader. Names stay text in all of them."""

import csv
import json
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import jsonschema
import junitparser
import pytest
from markdown_it import MarkdownIt

from tests.report.browser import chromium
from tests.support import needs
from tests.support.command import tmbench
from tests.support.models import dense, save

M4 = "cortex_m_qemu:cortex-m4"
NAME = "=cmd\"'<script>window.hit=1</script>$(touch x)`a`*/|[b]\\ 模型"
TENSOR = f"{NAME}\nOutput CRC32: 0x1\r\n#error é\x1b[31m??/"
WIDE = {"COLUMNS": "100"}
FORMATS = ("json", "csv", "junit", "markdown", "html")


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """A failing comparison of 300 layers with odd names, and a run of 3 layers."""
    needs.wheel()
    needs.target(M4)
    folder = tmp_path_factory.mktemp("reports")
    with chdir(folder):
        model = dense((8,) * 301)
        tensors = tuple(replace(tensor, name=TENSOR) for tensor in model.main.tensors)
        save(replace(model, subgraphs=(replace(model.main, tensors=tensors),), description=TENSOR))
        tmbench("run", save(dense(), "3.tflite"), "-t", M4, "--json", "3.json", "--html", "3.html")
        options = [f"--{name}=report.{name}" for name in FORMATS]
        options += ["--name", NAME, "--embed-analysis", "--baseline", "3.json"]
        Path("report.txt").write_text(
            tmbench("run", "model.tflite", "-t", M4, *options, expect=1, env=WIDE).stdout
        )
    return folder


def test_the_build_is_correct_and_the_json_meets_the_published_schema(reports):
    saved = json.loads((reports / "report.json").read_text())
    schema = (needs.ROOT / "docs/results.schema.json").read_text()
    assert json.loads(tmbench("report", "--schema").stdout) == json.loads(schema)
    jsonschema.validate(saved, json.loads(schema))
    (result,) = saved["results"]
    assert (result["verified"], result["model"]["name"]) == ("exact", NAME)
    assert result["layers"][0]["name"] == TENSOR
    assert not list(reports.rglob("x"))


def test_each_report_is_drawn_from_the_saved_result_alone(reports):
    options = [f"--{name}=again.{name}" for name in FORMATS]
    done = tmbench("report", reports / "report.json", *options, expect=1, env=WIDE)
    assert done.stdout == (reports / "report.txt").read_text()
    for name in FORMATS:
        assert Path(f"again.{name}").read_text() == (reports / f"report.{name}").read_text()


def test_csv(reports):
    with (reports / "report.csv").open(newline="") as file:
        job, *layers = csv.DictReader(file)
    assert (job["model.name"], len(layers)) == (f"'{NAME}", 300)
    assert sum(int(row["layer.ticks"]) for row in layers) == pytest.approx(
        int(job["ticks.median"]), abs=9
    )


def test_junit(reports):
    ((case,),) = junitparser.JUnitXml.fromfile(str(reports / "report.junit"))
    assert case.name == f"{NAME} on {M4}"
    assert "Ticks grew" in case.result[0].message


def test_markdown(reports):
    tokens = MarkdownIt().enable("table").parse((reports / "report.markdown").read_text())
    inline = [token.children for token in tokens if token.type == "inline"]
    assert NAME in [
        "".join(part.content for part in parts if part.type == "text") for parts in inline
    ]
    markup = [t.content for parts in (tokens, *inline) for t in parts if "html" in t.type]
    assert "<script" not in "".join(markup)


def test_the_terminal_at_80_columns_without_colour(reports):
    options = {"env": {"COLUMNS": "80", "NO_COLOR": "1", "FORCE_COLOR": ""}}
    text = tmbench("report", reports / "3.json", **options).stdout
    assert max(map(len, text.splitlines())) <= 80
    assert "`tmbench export`" in text
    assert "TFLM usually needs more" in text
    assert "cycles" not in text
    assert "\x1b" not in text + (reports / "report.txt").read_text()
    assert "[b]" in (reports / "report.txt").read_text()


def test_layers_can_be_sorted_and_grouped(reports):
    def rows(*options):
        lines = tmbench("report", reports / "3.json", *options).stdout.splitlines()
        return [line.split()[0] for line in lines if "FULLY_CONNECTED  " in line]

    assert rows("--sort", "ticks") == ["0", "1", "2"]
    assert len(rows("--group")) == 1


def test_html_in_a_browser(reports, tmp_path):
    needs.tools("chromium")
    with chromium(tmp_path / "profile") as browser:
        for page, layers in (("3.html", 3), ("report.html", 300)):
            backgrounds = set()
            for width, scheme in ((1280, "light"), (380, "dark")):
                browser.open(reports / page, width, scheme)
                assert len(browser.seen("Network.requestWillBeSent")) <= 2  # itself and its icon
                assert not browser.seen("Runtime.exceptionThrown") + browser.seen("Log.entryAdded")
                assert browser.evaluate("document.documentElement.scrollWidth") <= width
                backgrounds.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert len(backgrounds) == 2
            assert len(browser.texts("table.layers tbody tr")) == layers
        assert browser.evaluate("window.hit") is None
        assert NAME in browser.texts("h1")[0]

        browser.open(reports / "3.html")
        for order in (["0", "1", "2"], ["2", "1", "0"]):
            browser.evaluate("document.querySelectorAll('table.layers th')[2].click()")
            assert browser.texts("table.layers tbody td:first-child") == order
