"""Finds the inputs that would be cheaper with their channels last, and by how much."""

from collections.abc import Mapping

from tmbench.converter.net import Net
from tmbench.model.operators.shapes import Shape
from tmbench.onnx_reader.probing import Probed
from tmbench.onnx_reader.translation import Translated, translate
from tmbench.results.words import number

_MOST_TRIED = 4  # each try translates the whole model again
_CYCLES_PER_VALUE = (4, 9)  # the least and the most of public models' inputs, on the Cortex-M4


def savings(probed: Probed, translated: Translated) -> dict[str, int]:
    """Counts, for each such input, how many fewer values an inference would have to transpose."""
    # a later input with an output's shape is taken for state, which is fed back as it is
    states = {probed.found[name].shape for name in probed.outputs}
    images = [
        given.name
        for at, given in enumerate(probed.inputs)
        if len(given.shape) in (3, 4) and given.shape[1] > 1 and max(given.shape[2:]) > 1
        if not (at and given.shape in states)
    ]
    before = _transposed(translated.net)
    tried = images[:_MOST_TRIED] if _slides_after_a_transpose(translated.net) else []
    saved = {name: before - _transposed(translate(probed, [name]).net) for name in tried}
    return {name: count for name, count in saved.items() if count > 0}


def _transposed(net: Net) -> int:
    return sum(op.output.size for op in net.operators if op.name == "TRANSPOSE")


def _slides_after_a_transpose(net: Net) -> bool:
    """Whether a TRANSPOSE comes before the first window, which is the sign of channels first."""
    first = next((at for at, op in enumerate(net.operators) if "stride_w" in op.options), 0)
    return any(op.name == "TRANSPOSE" for op in net.operators[:first])


def offers(probed: Probed, saved: Mapping[str, int]) -> tuple[str, ...]:
    shapes = {given.name: given.shape for given in probed.inputs}
    return tuple(_offer(name, shapes[name], count) for name, count in saved.items())


def _offer(name: str, shape: Shape, count: int) -> str:
    least, most = (number(count * cycles) for cycles in _CYCLES_PER_VALUE)
    return (
        f"The input {name!r} has its channels first, so each inference transposes {number(count)} "
        f"values into a second buffer, in an estimated {least} to {most} cycles on a Cortex-M4. "
        "`tmbench convert --channels-last` saves that, by taking the input as "
        f"{[shape[0], *shape[2:], shape[1]]}."
    )
