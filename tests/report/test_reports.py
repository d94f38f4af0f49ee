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
from msgspec.structs import replace as with_fields

from tests.report.browser import chromium
from tests.support import needs
from tests.support.command import tmbench
from tests.support.models import dense, save
from tmbench import load_results, render
from tmbench.results import Latency, Problem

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
    assert "Cycles grew" in case.result[0].message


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
    assert "modelled without wait states" in " ".join(text.split())
    assert "\x1b" not in text + (reports / "report.txt").read_text()
    assert "[b]" in (reports / "report.txt").read_text()


def test_layers_can_be_sorted_and_grouped(reports):
    (result,) = load_results(reports / "3.json")
    first, *others = result.layers  # each is slower than the next
    quick = with_fields(first, ticks=1, cycles=1)
    Path("saved.json").write_text(render(with_fields(result, layers=(quick, *others)), "json"))

    def rows(*options):
        lines = tmbench("report", "saved.json", *options).stdout.splitlines()
        return [
            line.split()[0]
            for line in lines
            if line[:30].strip(" 0123456789").startswith("FULLY_CONNECTED")
        ]

    assert rows() == ["0", "1", "2"]
    assert rows("--sort", "ticks") == ["1", "2", "0"]
    assert len(rows("--group")) == 1


def test_html_in_a_browser(reports):
    with chromium() as open_page:
        for name, layers in (("3.html", 3), ("report.html", 300)):
            backgrounds = set()
            for width, scheme in ((1280, "light"), (380, "dark")):
                page = open_page(reports / name, width, scheme)
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert len(backgrounds) == 2
            assert page.locator("table.layers tbody tr").count() == layers
        assert page.evaluate("window.hit") is None
        assert NAME in page.text_content("h1")

        page = open_page(reports / "3.html")
        for order in (["0", "1", "2"], ["2", "1", "0"]):
            page.locator("table.layers th").nth(2).click()
            assert page.locator("table.layers tbody td:first-child").all_text_contents() == order


@pytest.fixture
def many(reports):
    """25 jobs with long names: five are refused for one reason, and twelve share a note."""
    (result,) = load_results(reports / "3.json")
    refusal = Problem(
        message="it cannot run this model:\n  TILE, node 4: no such operator", exit_code=2
    )
    jobs = [
        with_fields(
            result,
            model=with_fields(
                result.model, name=f"gtcrn_micro_full_integer_quant_with_int16_act{i % 5}"
            ),
            target=f"cortex_m_corstone_300:cortex-m55+nomve+nofp{i // 5}",
            notes=("A note that they share.",) * (i < 15 and i % 5 > 0),
            **({"status": "error", "error": refusal, "output_crc32": ()} if i % 5 == 0 else {}),
        )
        for i in range(25)
    ]
    Path("many.json").write_text(render(jobs, "json"))
    return tmbench("report", "many.json", "--html=many.html", "--markdown=many.md", expect=2)


def test_many_jobs_say_each_thing_once(many):
    for text in (many.stdout + many.stderr, Path("many.md").read_text()):
        assert text.count("no such operator") == text.count("A note that they share.") == 1
    assert "with_int16_act0 (5 jobs)" in many.stderr


def test_a_narrow_table_of_mixed_jobs_keeps_each_ones_best_count(reports, monkeypatch):
    (ran,) = load_results(reports / "3.json")

    def on(target, error):
        latency = Latency(clock_hz=1, ms=1, min_ms=1, max_ms=1, basis=f"modelled, within {error}%")
        model = with_fields(ran.model, name="a_model_with_a_long_name")
        cycles = with_fields(ran.cycles, error=error / 100)
        return with_fields(ran, target=target, latency=latency, cycles=cycles, model=model)

    monkeypatch.setenv("COLUMNS", "66")
    only_counted = with_fields(on("three", 30), cycles=None, latency=None)
    text = render([on("one", 10), on("two", 20), only_counted])
    assert text.count(f"{ran.cycles.total:,}") == 2
    assert text.count(f"{ran.ticks.median:,}") == 1
    assert text.count("modelled cycles)") == 2
    assert text.count("Latency: modelled") == 1


@pytest.mark.usefixtures("many")
def test_the_page_of_many_jobs_shows_every_column_and_each_errors_reason():
    with chromium() as open_page:
        page = open_page(Path("many.html"))
        table = page.locator(".scroll:has(table.jobs)")
        assert table.evaluate("box => box.scrollWidth <= box.clientWidth")
        assert "Flash" in table.inner_text() and table.inner_text().count("exact") == 20
        shown = page.inner_text("main")
        assert shown.count("TILE, node 4: no such operator") == 1
        assert shown.count("A note that they share.") == 1


def test_two_runtimes_or_two_compilers_are_set_side_by_side(reports):
    (ours,) = load_results(reports / "3.json")
    layers = tuple(with_fields(row, cycles=3 * row.cycles) for row in ours.layers)
    cycles = with_fields(ours.cycles, total=3 * ours.cycles.total)
    for other, heading in (
        ({"runtime": "tflm"}, "TFLM/builtin"),
        ({"toolchain": "clang"}, "GCC/clang"),
    ):
        pair = [ours, with_fields(ours, cycles=cycles, layers=layers, **other)]
        ratio = "3.00x" if "runtime" in other else "0.33x"
        for form in ("text", "html"):
            report = render(pair, form)
            assert heading in report
            assert report.count(ratio) == 1 + len(layers)
