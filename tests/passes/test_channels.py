"""Channels that are constant or unused."""

from dataclasses import replace

import numpy as np
import pytest

import tmbench
from tests.compiler.test_decode import compressed
from tests.passes.support import before_and_after, cases, hard_samples, on_every_core
from tests.passes.worn import worn_network
from tests.support import needs
from tests.support.graphs import constant, graph, op, tensor
from tests.support.models import parsed, save
from tests.support.rig import check
from tmbench.check.reference import run_reference
from tmbench.compiler.lowering import Cpu
from tmbench.compiler.passes.common.bounds import IntervalAnalysis
from tmbench.compiler.passes.common.layers import known_layer
from tmbench.model.compression import decoded, encode
from tmbench.model.graph import LookupTable

RNG = np.random.default_rng(0)
FIRST, SECOND = RNG.integers(1, 100, (32, 6)), RNG.integers(-99, 100, (3, 32)) | 1


def two_layers(first=FIRST, second=SECOND, bias=0):
    source, hidden, output = (tensor([1, n], "int8", 0.05) for n in (6, 32, 3))
    offsets = constant(np.broadcast_to(bias, 32), "int32", 0.05 * 0.002)
    weights = [constant(values, "int8", 0.002) for values in (first, second)]
    return graph(
        op("FULLY_CONNECTED", [source, weights[0], offsets], [hidden]),
        op("FULLY_CONNECTED", [hidden, weights[1], None], [output]),
    )


def kept(model, cpu=None):
    _, ir = before_and_after(model, "channels", cpu)
    return ir.sources[ir.main.nodes[0].output].channels


@on_every_core(8, 100)
def test_the_outputs_are_tflms(target, seeds):
    check(cases(worn_network, seeds), target)


def test_most_worn_networks_lose_channels():
    results = [before_and_after(worn_network(seed), "channels")[1] for seed in range(40)]
    assert sum(bool(ir.removed_macs) for ir in results) > 24


@pytest.mark.parametrize(
    "seeds", [range(4), pytest.param(range(4, 150), marks=pytest.mark.full)], ids=str
)
def test_tflms_tensors_lie_within_the_bounds(seeds):
    needs.wheel()
    constants = 0
    for seed in seeds:
        network = worn_network(seed)
        samples = [
            tuple(
                values.astype(t.dtype).tobytes()
                for values, t in zip(sample, network.inputs, strict=True)
            )
            for sample in hard_samples(network, np.random.default_rng(seed))
        ]
        reference = run_reference(parsed(network), samples, layers=True)
        ir, _ = before_and_after(network, "channels")
        layers = {node: layer for node in ir.main.nodes if (layer := known_layer(node))}
        for found, (low, high) in IntervalAnalysis(ir.main, layers).bounds.items():
            constants += np.count_nonzero(low == high)
            for tensors in reference.tensors:
                values = np.frombuffer(tensors[ir.sources[found][:2]], found.dtype)
                rows = values.reshape(-1, len(low))
                assert ((low <= rows) & (rows <= high)).all(), f"seed {seed}"
    assert constants > 10 * len(seeds)


def test_a_channel_goes_if_it_has_no_weights_is_saturated_or_is_not_read():
    first, second, bias = FIRST.copy(), SECOND.copy(), np.zeros(32)
    first[:4], bias[4:8], second[:, 8:12] = 0, -(10**6), 0
    assert kept(two_layers(first, second, bias)) == tuple(range(12, 32))
    assert kept(two_layers()) is None


def test_a_channel_that_only_an_extreme_input_changes_stays():
    """Outputs of -128 end at a sum of -127.5 / 0.002."""
    edge = -63_750 - 127 * FIRST.sum(axis=1)
    assert kept(two_layers(bias=edge + 2 * (np.arange(32) < 4) - 1)) == (0, 1, 2, 3)


@pytest.mark.parametrize(("simd", "count"), [("portable", 12), ("dsp", 12), ("helium", 16)])
def test_the_count_suits_the_engines(simd, count):
    first = FIRST * (np.arange(32) < 9)[:, None]
    assert kept(two_layers(first), Cpu(simd)) == tuple(range(count))


def test_it_changes_nothing_where_an_output_would_not_depend_on_the_input():
    before, after = before_and_after(two_layers(FIRST * 0), "channels")
    assert after.main is before.main
    assert not after.removed_macs
    assert "placeholders" in after.notes[0]


def test_weights_that_layers_share_stay_whole():
    weights = constant(FIRST * (np.arange(32) < 8)[:, None], "int8", 0.002)
    operators = []
    for step in range(2):
        source, hidden, output = (tensor([1, n], "int8", 0.05) for n in (6, 32, 3))
        last = constant(SECOND + step, "int8", 0.002)
        operators += [
            op("FULLY_CONNECTED", [source, weights, None], [hidden]),
            op("FULLY_CONNECTED", [hidden, last, None], [output]),
        ]
    assert kept(graph(*operators)) is None


def compressed_layers(per_channel):
    rng = np.random.default_rng(1)
    source, ours, theirs = tensor([1, 6], "int8", 0.05), [], []
    for channels in (32, 24, 3):
        tables = rng.integers(-127, 128, (channels if per_channel else 1, 4), np.int8)
        tables[:, 0] = 0
        indices = rng.integers(0, 4, (channels, source.shape[1]), np.uint8)
        indices[1::3] *= channels == 3
        lookup = LookupTable(2, indices, tables, 0 if per_channel else None)
        plain = constant(decoded(lookup), "int8", rng.uniform(0.002, 0.004, len(tables)))
        weights, output = replace(plain, data=None), tensor([1, channels], "int8", 0.05, 5)
        parts = [constant(np.frombuffer(part, np.uint8)) for part in encode(lookup)]
        ours += [
            op("TFLM_DECODE", parts, [weights]),
            op("FULLY_CONNECTED", [source, weights, None], [output]),
        ]
        theirs.append(op("FULLY_CONNECTED", [source, plain, None], [output]))
        source = output
    return compressed(graph(*ours), graph(*theirs))


def test_compressed_weights_stay_compressed():
    both = [compressed_layers(per_channel) for per_channel in (False, True)]
    for case in both:
        weights = [n.input(1) for n in before_and_after(case.graph, "channels")[1].main.nodes]
        assert all(tensor.lookup.indices.shape == tensor.shape for tensor in weights)
        assert np.less(weights[1].shape, (24, 32)).all()
    check(both)


def test_a_run_says_what_was_removed_and_checks_what_was_kept():
    needs.wheel()
    path = save(two_layers(FIRST * (np.arange(32) % 4 == 1)[:, None]))
    result = tmbench.run(path, target="x86")
    assert [layer.removed_macs for layer in result.layers] == [24 * 6, 24 * 3]
    assert any("216 MACs" in note and "--no-pass channels" in note for note in result.notes)
    assert (result.verified, result.check.layers, result.check.tensors_viewed) == ("exact", 2, 1)
