"""LSTM, GRU and RNN, with every step written out.

TFLM's own LSTM keeps its state from one inference to the next, and cannot take or give it, so it
would not compute what ONNX's does. A loop could not be quantised.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tmbench.model.graph import Array
from tmbench.onnx_reader.builder import Builder
from tmbench.onnx_reader.node import Node, Translate
from tmbench.onnx_reader.ops import elementwise
from tmbench.onnx_reader.values import Constant, Operand, Unsupported, floats

Activation = Callable[[Operand], Operand]
State = Sequence[Operand]  # the hidden state, and an LSTM's cell; each is [batch, units]

# Each function, with the defaults of the alpha and the beta that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Operand], tuple[float, ...]]] = {
    "affine": (lambda b, x, alpha, beta: b.add(b.mul(x, alpha), beta), (1.0, 0.0)),
    "elu": (elementwise.elu, (1.0,)),
    "hardsigmoid": (elementwise.hard_sigmoid, (0.2, 0.5)),
    "leakyrelu": (lambda b, x, alpha: b.unary("LEAKY_RELU", x, alpha=alpha), (0.01,)),
    "relu": (lambda b, x: b.unary("RELU", x), ()),
    "scaledtanh": (lambda b, x, alpha, beta: b.mul(b.unary("TANH", b.mul(x, beta)), alpha), (1, 1)),
    "sigmoid": (lambda b, x: b.unary("LOGISTIC", x), ()),
    "softplus": (elementwise.softplus, ()),
    "softsign": (elementwise.softsign, ()),
    "tanh": (lambda b, x: b.unary("TANH", x), ()),
    "thresholdedrelu": (elementwise.thresholded, (1.0,)),
}


@dataclass(frozen=True)
class _Direction:
    """The weights and activations of one direction. Gates are numbered as ONNX orders them."""

    b: Builder
    node: Node
    number: int
    units: int
    activations: Sequence[Activation]

    def _rows(self, position: int, gates: range) -> Constant:
        rows = slice(gates.start * self.units, gates.stop * self.units)
        return self.node.constant(position, "weights").moved(lambda all: all[self.number, rows])

    def bias(self, gates: range, half: int) -> Array:
        """ONNX stores two biases. Half 0 goes with the input, and half 1 with the hidden state."""
        if self.node.optional(3) is None:
            return np.zeros(len(gates) * self.units)
        halves = self.node.constant(3, "weights").values[self.number].reshape(2, -1, self.units)
        return np.asarray(halves[half, gates.start : gates.stop].ravel())

    def from_input(self, x: Operand, gates: range, both_biases: bool = True) -> list[Operand]:
        """Returns the input's share of the gates for each step. One product computes them all."""
        bias = self.bias(gates, 0) + self.bias(gates, 1) * both_biases
        sums = self.b.dense(x, self._rows(1, gates), floats(bias))
        return [self.b.reshape(s, s.shape[1:]) for s in self.b.split(sums, 0, x.shape[0])]

    def from_hidden(self, hidden: Operand, gates: range, bias: Array | None = None) -> Operand:
        weights = self._rows(2, gates)
        if isinstance(hidden, Constant):
            return floats(hidden.values @ weights.values.T + (0 if bias is None else bias))
        return self.b.dense(hidden, weights, None if bias is None else floats(bias))

    def plus(self, x: Operand, y: Operand) -> Operand:
        return x if _is_zero(y) else self.b.add(x, y)

    def times(self, x: Operand, y: Operand) -> Operand:
        return y if _is_zero(y) else self.b.mul(x, y)

    def activated(self, which: int, x: Operand) -> Operand:
        if (limit := self.node.get("clip")) is not None:
            x = elementwise.clamp(self.b, x, -limit, limit)
        return self.activations[which](x)


def _is_zero(x: Operand) -> bool:
    return isinstance(x, Constant) and not x.values.any()


Step = Callable[[int, State], State]


def _rnn(d: _Direction, x: Operand) -> Step:
    sums = d.from_input(x, range(1))
    return lambda at, state: [d.activated(0, d.plus(sums[at], d.from_hidden(state[0], range(1))))]


def _gru(d: _Direction, x: Operand) -> Step:
    b, gates, candidate = d.b, range(2), range(2, 3)
    resets_late = bool(d.node.get("linear_before_reset"))
    for_gates, for_candidate = d.from_input(x, gates), d.from_input(x, candidate, not resets_late)

    def step(at: int, state: State) -> State:
        (hidden,) = state
        both = d.activated(0, d.plus(for_gates[at], d.from_hidden(hidden, gates)))
        update, reset = b.split(both, 1, 2)
        if resets_late:
            past = d.times(reset, d.from_hidden(hidden, candidate, d.bias(candidate, 1)))
        else:
            past = d.from_hidden(d.times(reset, hidden), candidate)
        new = d.activated(1, d.plus(for_candidate[at], past))
        if _is_zero(hidden):
            return [b.sub(new, b.mul(update, new))]
        return [b.add(new, b.mul(update, b.sub(hidden, new)))]

    return step


def _lstm(d: _Direction, x: Operand) -> Step:
    b, sums = d.b, d.from_input(x, range(4))
    peepholes = np.zeros((3, d.units))
    if d.node.optional(7):
        peepholes = d.node.constant(7, "weights").values[d.number].reshape(3, -1)

    def step(at: int, state: State) -> State:
        hidden, cell = state
        parts = b.split(d.plus(sums[at], d.from_hidden(hidden, range(4))), 1, 4)

        def gate(number: int, seen: Operand) -> Operand:
            peep = floats(peepholes[number])
            total = parts[number] if _is_zero(peep) else d.plus(parts[number], d.times(peep, seen))
            return d.activated(0, total)

        admitted = gate(0, cell)
        kept = b.sub(1, admitted) if d.node.get("input_forget") else gate(2, cell)
        cell = d.plus(b.mul(admitted, d.activated(1, parts[3])), d.times(kept, cell))
        return [b.mul(gate(1, cell), d.activations[2](cell)), cell]

    return step


def _activations(b: Builder, node: Node, defaults: Sequence[str]) -> Iterator[Activation]:
    given = [iter(node.get(key, ())) for key in ("activation_alpha", "activation_beta")]

    def applied(function: Callable[..., Operand], numbers: list[float], x: Operand) -> Operand:
        return function(b, x, *numbers)

    for name in node.get("activations") or defaults:
        function, usual = _ACTIVATIONS[name.lower()]
        yield partial(applied, function, list(map(next, given, usual)))


def _recurrent(cell: Callable[[_Direction, Operand], Step], defaults: Sequence[str]) -> Translate:
    def translate(b: Builder, node: Node) -> Sequence[Operand | None]:
        def time_first(x: Operand) -> Operand:
            return b.transpose(x, (1, 0, 2)) if node.get("layout") else x

        x = time_first(node.x)
        (steps, batch, _), (directions, _, units) = x.shape, node.input(2).shape
        if node.optional(4) and (node.constant(4, "sequence lengths").values != steps).any():
            raise Unsupported("its sequences differ in length", "Export it without packing them.")
        activations = list(_activations(b, node, [*defaults] * directions))
        zeros = floats(np.zeros((directions, batch, units)))
        given = [node.optional(at) for at in ((5, 6) if cell is _lstm else (5,))]
        firsts = [b.split(time_first(s) if s else zeros, 0, directions) for s in given]
        sequences, lasts = [], []
        for number in range(directions):
            own = activations[number * len(defaults) :]
            step = cell(_Direction(b, node, number, units, own), x)
            state: State = [b.reshape(first[number], (batch, units)) for first in firsts]
            hidden = {}
            for at in range(steps)[:: -1 if number or node.get("direction") == "reverse" else 1]:
                state = step(at, state)
                hidden[at] = state[0]
            lasts.append([b.reshape(part, (1, batch, units)) for part in state])
            sequences.append([hidden[at] for at in range(steps)])
        finals = [time_first(b.concat(parts, 0)) for parts in zip(*lasts, strict=True)]
        return [_sequence(b, node, sequences), *finals][: len(node.shapes)]

    return translate


def _sequence(b: Builder, node: Node, directions: Sequence[Sequence[Operand]]) -> Operand | None:
    """Joins the hidden states as [steps, batch, directions, units], for the next layer."""
    if not node.is_read[0]:
        return None
    steps, (batch, units) = len(directions[0]), directions[0][0].shape
    each = [b.reshape(b.concat(hidden, 0), (steps, batch, units)) for hidden in directions]
    whole = b.reshape(b.concat(each, 2), (steps, batch, len(directions), units))
    return b.transpose(whole, (1, 0, 2, 3) if node.get("layout") else (0, 2, 1, 3))


OPS: dict[str, Translate] = {
    "GRU": _recurrent(_gru, ("Sigmoid", "Tanh")),
    "LSTM": _recurrent(_lstm, ("Sigmoid", "Tanh", "Tanh")),
    "RNN": _recurrent(_rnn, ("Tanh",)),
}
