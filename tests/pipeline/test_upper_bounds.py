"""A gate or a `fit` verdict rests on an upper bound of all that can run."""

import itertools

import numpy as np
import pytest

import tmbench
from tests.compiler.test_control import counting_loop
from tests.support import command, needs
from tests.support.graphs import constant, graph, op, subgraph, tensor
from tests.support.models import dense, save

CHIP = "nrf52840"
GENEROUS = {"max_latency": "9s", "max_cycles": "1G", "max_ticks": "1G", "max_ram": "1M"}


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target(CHIP)


def floats():
    return tensor([400], "float32")


def chain(length):
    tensors = [floats() for _ in range(length + 1)]
    return subgraph(*(op("MUL", [a, a], [b]) for a, b in itertools.pairwise(tensors)))


def branches(*conditions):
    """Makes an IF for each condition. Its first branch is much slower than its second."""
    values, operators, bodies = [floats()], [], []
    for condition in conditions:
        values.append(floats())
        called = {"then_subgraph_index": len(bodies) + 1, "else_subgraph_index": len(bodies) + 2}
        operators.append(op("IF", [condition, values[-2]], values[-1:], **called))
        bodies += [chain(12), chain(1)]
    flags = [condition for condition in conditions if condition.data is None]
    return save(graph(*operators, inputs=[*flags, values[0]], subgraphs=bodies))


def samples(*inputs):
    """Each input's samples, and then those of the floats."""
    arrays = [*inputs, np.full((len(inputs[0]), 400), 1, np.float32)]
    for number, array in enumerate(arrays):
        np.save(f"input{number}.npy", array)
    return [f"input{number}.npy" for number in range(len(arrays))]


def test_layers_that_never_ran_are_named_and_pass_nothing():
    model, loud = (needs.shared(f"faults/0.2.0/{name}") for name in ("gate.tflite", "loud.npy"))
    quiet = tmbench.run(model, target=CHIP, allow_unchecked=True, **GENEROUS)
    assert (quiet.verified, len(quiet.never_ran)) == ("unchecked", 12)
    assert "layers 1.0 to 1.11 never ran" in quiet.check.reason
    assert [gate.held for gate in quiet.gates] == [False] * 4
    (row,) = tmbench.fit(model, target=CHIP).chips
    assert (row.verdict, row.fits) == ("unknown", None) and "1.0 to 1.11" in row.reason
    assert "1.0 to 1.11" in command.tmbench("export", model, "-t", CHIP, "-o", "out").stdout

    np.save("both.npy", np.concatenate([np.load(loud), np.zeros_like(np.load(loud))]))
    both = tmbench.run(model, target=CHIP, input="both.npy", **GENEROUS)
    assert (both.status, both.never_ran) == ("passed", ())
    assert both.latency.min_ms > 1


def test_a_branch_that_no_input_can_reach_does_not_count():
    result = tmbench.run(branches(constant([True], "bool")), target=CHIP, **GENEROUS)
    assert (result.status, result.never_ran) == ("passed", ())


def test_the_upper_end_takes_the_slower_branch_of_every_if_at_once():
    model = branches(tensor([1], "bool"), tensor([1], "bool"))
    on, off = [True], [False]
    apart = tmbench.run(model, target=CHIP, input=samples([on, off], [off, on]))
    at_once = tmbench.run(model, target=CHIP, input=samples([on, off], [on, off]))
    assert apart.cycles.total < 0.6 * at_once.cycles.total
    assert apart.latency.max_ms == pytest.approx(at_once.latency.max_ms, rel=0.03)


def loop(limit):
    def body(values):
        squared = floats()
        return [op("MUL", [values[0], values[0]], [squared])], [squared]

    start = floats()
    node, outputs, bodies = counting_loop(body, [floats], [limit, start])
    inputs = [limit, start] if limit.data is None else [start]
    return save(graph(node, inputs=inputs, outputs=outputs[2:], subgraphs=bodies))


def test_a_loop_must_make_a_round_and_its_worst_case_must_be_given():
    def gated(model, **options):
        return tmbench.run(model, target=CHIP, max_latency="9s", **options)

    assert gated(loop(constant([3], "int32"))).status == "passed"
    model = loop(tensor([1], "int32"))
    idle, busy = (gated(model, input=samples(np.int32([[rounds]]))) for rounds in (0, 3))
    assert (idle.status, idle.verified, idle.never_ran) == ("failed", "unchecked", ((2, 0), (2, 1)))
    assert busy.status == "passed" and "control_flow" in busy.note_kinds


def test_random_input_says_nothing_of_a_loop_that_it_steers():
    byte, wide, count = tensor([1], "int8"), tensor([1], "int32"), tensor([1], "int32")
    start = floats()
    node, outputs, bodies = counting_loop(lambda values: ([], values), [floats], [count, start])
    steered = graph(
        op("CAST", [byte], [wide]),
        op("ADD", [wide, constant([129], "int32")], [count]),
        node,
        outputs=outputs[2:],
        subgraphs=bodies,
    )
    result = tmbench.run(save(steered), target=CHIP, max_cycles="1G")
    assert result.open_loops == ((0, 2),) and "worst case with --input" in result.failures[0]


@pytest.mark.parametrize("target", [CHIP, "apollo4plus", "cortex_m_qemu:cortex-m4"])
def test_every_time_gate_and_fit_use_the_same_upper_end(target):
    model, clock = save(dense((256, 128, 16))), {"clock": "48MHz"} if ":" in target else {}
    result = tmbench.run(model, target=target, **clock)
    band, latency = result.cycles.band, result.latency
    assert band.least < result.cycles.total < band.most
    assert latency.max_ms == pytest.approx(1000 * band.most / latency.clock_hz)
    for factor, held in ((1.01, True), (0.99, False)):
        budgets = {
            "max_cycles": round(band.most * factor),
            "max_latency": f"{1000 * latency.max_ms * factor:.0f}us",
        }
        gated = tmbench.run(model, target=target, **budgets, **clock)
        assert [gate.held for gate in gated.gates] == [held, held]
        if not clock:
            (row,) = tmbench.fit(model, target=target, rate=1000 / latency.max_ms / factor).chips
            assert (row.verdict == "yes") == held


@pytest.mark.parametrize("target", [CHIP, "stm32l4r5zi"])
def test_a_clock_above_the_chips_is_said_and_passes_no_gate(target):
    result = tmbench.run(save(dense()), target=target, clock="640MHz", **GENEROUS)
    assert "640 MHz is above" in result.notes[result.note_kinds.index("clock")]
    held = {gate.name: gate.held for gate in result.gates}
    assert held == {"ticks": True, "ram": True, "cycles": False, "latency": False}


def test_the_crc_gate_covers_every_sample():
    model, two, other = (
        needs.shared(f"faults/0.2.0/{name}") for name in ("i4.tflite", "two.npy", "two_b.npy")
    )

    def pinned(samples, crcs):
        return tmbench.run(model, target=CHIP, input=samples, expect_crc=crcs)

    first = pinned(two, "0xB63CFBCD")
    assert "1 for each of 2 samples" in first.failures[0]
    crcs = [*first.output_crc32, *first.next_output_crc32[0]]
    assert pinned(two, crcs).status == "passed"
    assert pinned(other, "0xB63CFBCD").status == "failed"
    assert "Output 0 of sample 2" in pinned(other, crcs).failures[0]


def test_a_run_that_compared_only_nans_is_unchecked():
    model = save(graph(op("SQRT", [floats()], [floats()])))
    np.save("negative.npy", np.full(400, -1, np.float32))
    result = tmbench.run(model, target=CHIP, input="negative.npy", max_ram="1M")
    assert (result.verified, result.status) == ("unchecked", "failed")


def test_the_regions_of_a_ready_image_can_be_chosen():
    built = tmbench.build(save(dense((256, 128, 16))), target="stm32l4r5zi")

    def cycles(*options):
        (result,) = command.results("run", "--elf", built.elf, "-t", "stm32l4r5zi", *options)
        return result["cycles"]["memory_stalls"]

    assert cycles("--weights-region", "sram", "--arena-region", "sram") < cycles()
