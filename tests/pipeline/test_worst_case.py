"""Where the time depends on the input's values, gates hold for the worst case."""

import numpy as np
import pytest

import tmbench
from tests.support import needs
from tests.support.graphs import constant, graph, op, tensor
from tests.support.models import save

NO_FPU = "stm32g0b1re"
WIDTH = 64


@pytest.fixture
def model():
    """A float layer, and inputs of which all or none are 0."""
    needs.wheel()
    needs.target("cortex_m_qemu")
    rng = np.random.default_rng(0)
    np.save("zeros.npy", np.zeros((1, WIDTH), np.float32))
    np.save("busy.npy", rng.normal(size=(1, WIDTH)).astype(np.float32))
    weights = constant(rng.normal(size=(16, WIDTH)), "float32")
    ends = tensor((1, WIDTH), "float32"), tensor((1, 16), "float32")
    return save(graph(op("FULLY_CONNECTED", [ends[0], weights], [ends[1]])))


def test_an_input_of_zeros_does_not_pass_a_gate_that_another_would_fail(model):
    quiet, busy = (tmbench.run(model, target=NO_FPU, input=f"{x}.npy") for x in ("zeros", "busy"))
    assert quiet.cycles.band.most < busy.cycles.total / 4
    assert "worst_case" in quiet.note_kinds
    for gate in ({"max_cycles": busy.cycles.total}, {"max_latency": f"{busy.latency.ms}ms"}):
        gated = tmbench.run(model, target=NO_FPU, input="zeros.npy", **gate)
        assert (gated.status, gated.verified) == ("failed", quiet.verified)
        assert gated.cycles.total == quiet.cycles.total
        assert gated.cycles.band.most == pytest.approx(busy.cycles.band.most, rel=0.1)
    counted = tmbench.run(model, target=NO_FPU, input="zeros.npy", max_ticks=busy.ticks.median // 2)
    assert (counted.status, counted.ticks.median) == ("failed", quiet.ticks.median)
    roomy = tmbench.run(model, target=NO_FPU, input="zeros.npy", max_cycles=2 * busy.cycles.total)
    assert roomy.status == "passed"

    (row,) = tmbench.fit(model, target=NO_FPU, input="zeros.npy", rate=1000 / busy.latency.ms).chips
    assert (row.verdict, row.max_ms) == ("marginal", gated.latency.max_ms)


def test_rectified_outputs_that_are_all_clamped_do_not_lower_a_gates_figure():
    needs.wheel()
    needs.target("cortex_m_qemu")
    model = needs.shared("models/tflm/micro_speech_quantized.tflite")
    plain = tmbench.run(model, target=NO_FPU)
    gated = tmbench.run(model, target=NO_FPU, max_ticks=10**8)
    assert (gated.status, gated.ticks.median) == ("passed", plain.ticks.median)
    assert plain.ticks.median < gated.ticks.worst_case < 1.15 * plain.ticks.median


def test_with_an_fpu_a_gate_changes_no_figure(model):
    plain = tmbench.run(model, target="stm32l4r5zi")
    gated = tmbench.run(model, target="stm32l4r5zi", max_cycles=10**6)
    assert (gated.cycles, gated.notes) == (plain.cycles, plain.notes)
