"""--npu, with the real Vela."""

import importlib.util
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.command import tmbench
from tests.support.graphs import with_main
from tests.support.models import dense, save
from tmbench import InputError, ToolError, analyze, fit, render, run
from tmbench.model.graph import Operator, Tensor
from tmbench.model.reader import read_model
from tmbench.options.npu import ACCELERATORS
from tmbench.timing import vela

M55 = {"target": "cortex_m_corstone_300", "npu": "ethos-u55-128"}
SETUP = vela.setup_for("ethos-u55-128", None, None, None)
# Arm's FVP with a U55-128, from a third party's public report.
FVP = {
    "kws_ref_model": 84_050,
    "pretrainedResnet_quant": 203_050,
    "vww_96_int8": 209_050,
    "ad01_int8": 182_050,
}


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target(M55["target"])
    needs.vela()


def public(name):
    return needs.shared(f"models/{name}.tflite")


@pytest.mark.parametrize("name", FVP)
def test_mlperf_tiny_is_near_the_fvp_and_its_layers_add_up(name):
    result = run(public(f"mlperf_tiny/{name}"), **M55)
    npu = result.npu
    assert npu.cycles == pytest.approx(FVP[name], rel=0.15)
    assert sum(layer.npu_cycles for layer in result.layers) == npu.cycles
    assert (npu.cpu_layers, npu.ms) == ((), pytest.approx(npu.cycles / 500_000))


def test_layers_that_stay_on_the_cpu_are_timed_at_its_own_clock():
    result = run(public("nxp/dperson_shufflenetv2"), **M55, clock="100MHz", npu_clock="200MHz")
    npu = result.npu
    left = [result.layers[index] for index in npu.cpu_layers]
    assert [layer.op for layer in left] == ["GATHER"] * 26
    assert all(layer.cycles > 0 and layer.npu_cycles is None for layer in left)
    alone = [place.cpu_cycles for place in npu.layers if place.runs_on == "cpu"]
    assert min(alone) > 0
    assert npu.cpu_cycles == sum(alone)
    assert npu.ms == pytest.approx(npu.cycles / 200_000 + npu.cpu_cycles / 100_000)
    for form in ("text", "html"):
        said = " ".join(render(result, form).split())
        for words in ("Unsupported opType", "Shared_Sram", "not checked", "26 layers on the CPU"):
            assert words in said


def test_a_float_model_gets_no_figure():
    result = run(save(dense(type="float32")), **M55)
    assert (result.npu.cycles, result.npu.ms, result.npu.cpu_layers) == (None, None, (0, 1, 2))
    assert {layer.npu_cycles for layer in result.layers} == {None}
    assert result.npu.layers[0].reason.endswith("unsupported DataType Float32")


def test_a_crash_of_vela_becomes_a_message():
    estimate = vela.estimate(read_model(str(public("tflm/mnist_lstm_float"))), SETUP)
    assert estimate.why_not.startswith("Vela gives no estimate: ")
    assert "Traceback" not in estimate.why_not


def test_every_subgraph_that_runs_is_placed_and_counted_by_its_calls():
    streaming = run(public("esphome/alexa_v2"), **M55)
    places = {
        (row.op, place.runs_on)
        for row, place in zip(streaming.layers, streaming.npu.layers, strict=True)
    }
    assert {("CONV_2D", "npu"), ("READ_VARIABLE", "cpu")} <= places
    assert streaming.npu.cycles > 0

    # Vela fails on a boolean input, so the condition is computed: a float is compared with itself.
    gate = read_model(str(needs.shared("faults/if_gate.tflite"))).graph
    main, (branch,) = gate.main, gate.main.operators
    number, condition = len(main.tensors), branch.inputs[0]
    main = replace(
        main,
        tensors=(*main.tensors, Tensor("x", "float32", main.tensors[condition].shape)),
        operators=(Operator("EQUAL", (number, number), (condition,)), branch),
        inputs=tuple(number if index == condition else index for index in main.inputs),
    )
    branching = run(save(replace(gate, subgraphs=(main, *gate.subgraphs[1:]))), **M55)
    taken, other = (row for row in branching.layers if row.subgraph)
    assert [place.runs_on for place in branching.npu.layers] == ["cpu", "cpu", "npu", "npu"]
    assert (taken.calls, other.calls, other.npu_cycles) == (1, 0, 0)
    assert branching.npu.cycles == taken.npu_cycles > 0


def test_names_of_tensors_do_not_confuse_velas_tables():
    model = dense()
    tensors = tuple(replace(tensor, name="]]>'\"\n,") for tensor in model.main.tensors)
    odd = with_main(model, tensors=tensors)
    plain, named = (vela.estimate(read_model(str(save(m))), SETUP) for m in (model, odd))
    assert plain == named
    assert len(plain.cycles) == 3


@pytest.mark.parametrize(
    "accelerator",
    [
        name if name.endswith("512") else pytest.param(name, marks=pytest.mark.full)
        for name in ACCELERATORS
    ],
)
def test_analyze_names_the_accelerator_that_vela_compiled_for(accelerator):
    from ethosu.vela.vela import main

    setup = vela.setup_for(accelerator, None, None, None)
    options = f"--accelerator-config {accelerator} --config Arm/vela.ini --output-dir ."
    options += f" --system-config {setup.system} --memory-mode {setup.memory_mode}"
    assert not main([str(save(dense())), *options.split()])
    compiled = analyze("model_vela.tflite").npu
    assert (compiled.accelerator, compiled.cpu_operators) == (accelerator, {})


def test_analyze_describes_a_public_compiled_model():
    text = tmbench("analyze", public("tflm/person_detect_vela")).stdout
    for words in ("ethos-u55-256, compiled by Vela 3.11", "74,464 bytes of scratch", "no operator"):
        assert words in text


def test_the_system_and_memory_mode_can_be_set_and_a_wrong_one_is_refused():
    model = read_model(str(save(dense((256, 256, 16)))))
    usual = vela.estimate(model, SETUP)
    Path("chip.cfg").write_text(
        "[System_Config.Mine]\ncore_clock=100e6\naxi0_port=Sram\naxi1_port=OffChipFlash\n"
        "Sram_clock_scale=1\nSram_burst_length=32\nSram_read_latency=32\nSram_write_latency=32\n"
        "[Memory_Mode.Fast]\nconst_mem_area=Axi0\narena_mem_area=Axi0\ncache_mem_area=Axi0\n",
        encoding="utf-8-sig",
        newline="\r\n",
    )
    own = vela.estimate(model, vela.setup_for(SETUP.accelerator, "Mine", "Fast", "chip.cfg"))
    assert own.clock_hz == 100_000_000
    assert sum(own.cycles.values()) < sum(usual.cycles.values())
    with pytest.raises(InputError, match="Vela refuses the system Nope"):
        vela.estimate(model, replace(SETUP, system="Nope"))
    Path("chip.cfg").write_text(Path("chip.cfg").read_text("utf-8-sig").replace("100e6", "fast"))
    with pytest.raises(InputError, match=r"but not with chip\.cfg"):
        vela.estimate(model, vela.setup_for(SETUP.accelerator, "Mine", "Fast", "chip.cfg"))


def test_fit_shows_a_chip_with_and_without_its_npu():
    model = save(dense())
    rows = {row.chip: row for row in fit(model, target="alife7", rate="10Hz").chips}
    alone = run(model, target="alife7", npu="chip")
    assert (alone.npu.accelerator, alone.npu.clock_hz) == ("ethos-u55-256", 400_000_000)
    assert rows["alife7"].latency_ms == alone.latency.ms
    assert (rows["alife7+npu"].latency_ms, rows["alife7+npu"].fits) == (alone.npu.ms, True)


def test_without_vela_the_error_gives_the_install_command(monkeypatch):
    real = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "ethosu" else real(name)
    )
    with pytest.raises(ToolError, match=r"pip install \".\[npu\]\""):
        run(save(dense()), **M55)


@pytest.mark.full
@pytest.mark.parametrize("file", needs.manifest())
def test_every_public_model_ends_in_an_estimate_or_a_message(file):
    try:
        model = read_model(str(needs.shared("models") / file))
    except InputError:
        assert needs.manifest()[file].get("tflm_refuses")
        return
    estimate = vela.estimate(model, SETUP)
    placed = [place for place in (*estimate.cycles, *estimate.reasons) if place[0] == 0]
    assert len(placed) == (0 if estimate.why_not else len(model.graph.main.operators))
