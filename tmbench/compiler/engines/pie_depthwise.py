"""int8 depthwise convolution on the ESP32-S3's vector unit, 16 channels at a time."""

from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.lines import MOST_UNROLLED_TAPS
from tmbench.compiler.engines.common.tiles import interleaved, padded
from tmbench.compiler.engines.common.work import Depthwise
from tmbench.compiler.engines.pie import depthwise_loops as loops
from tmbench.compiler.engines.pie import outputs, products
from tmbench.compiler.engines.pie.depthwise_loops import HALF_BYTES, Block
from tmbench.compiler.engines.pie.fitted_outputs import best_outputs
from tmbench.compiler.engines.pie.outputs import Outputs
from tmbench.compiler.engines.pie.products import VECTOR
from tmbench.compiler.lowering import Call, Packed, Parameter, Scratch

_NAME = "pie_depthwise"
_MOST_PIXELS = 64  # in one part of the output
_LARGEST_STRIP = 8192  # bytes
_LANE_CYCLES, _LINE_CYCLES, _PART_CYCLES = 26, 25, 70
# A layer may be slower by this share, to save a kilobyte of scratch.
_WORTH, _LEAN_WORTH = 0.015, 0.1


def _accepts(work: Depthwise) -> bool:
    if not outputs.is_plain_int8(work) or work.taps > MOST_UNROLLED_TAPS:
        return False
    fits = bool(work.largest_sums.max() < 2**19)  # the vector unit's sums have 20 bits
    return fits and _strip_bytes(work, 1, 1) <= _LARGEST_STRIP


def _strip_shape(work: Depthwise, lines: int, width: int) -> tuple[int, int]:
    """Returns how many lines and pixels of the input a part of the output needs."""
    y, x = work.window.along_x().y, work.window.along_x().x
    return y.reach - (y.outputs - lines) * y.stride, x.reach - (x.outputs - width) * x.stride


def _strip_bytes(work: Depthwise, lines: int, width: int) -> int:
    strip_lines, strip_width = _strip_shape(work, lines, width)
    return VECTOR * strip_lines * strip_width


def _block(work: Depthwise, lines: int, width: int, output: Outputs) -> Block:
    y, x = work.window.along_x().y, work.window.along_x().x
    line_bytes = VECTOR * _strip_shape(work, lines, width)[1]
    down, across = y.dilation * line_bytes, x.dilation * VECTOR
    taps = tuple(row * down + column * across for row in range(y.taps) for column in range(x.taps))
    channels = len(work.channels)
    steps = VECTOR * x.stride, line_bytes * y.stride
    shape = width, lines, min(channels, VECTOR), channels
    return Block(output, taps, *steps, *shape)


def _scratch_bytes(work: Depthwise, block: Block) -> int:
    """It includes room to start at a multiple of 16, and for the loops to read past their ends."""
    sums = max(HALF_BYTES * block.halves * block.pixels + 2 * VECTOR, block.pixel_step)
    return _strip_bytes(work, block.lines, block.width) + sums + 8


def _copies_vectors(work: Depthwise) -> bool:
    return work.multiplier == 1 and len(work.channels) % 8 == 0


def _cycles(work: Depthwise, block: Block) -> float:
    channels = len(work.channels)
    strip_lines, strip_width = _strip_shape(work, block.lines, block.width)
    copy = 4 if _copies_vectors(work) else 3 * block.lanes
    adding = products.cycles(work.taps) + 2 + 6 * block.halves
    vectors = strip_lines * (_LINE_CYCLES + copy * strip_width) + block.pixels * adding
    taking_apart = 2.1 if block.masked else 3.5
    lane = _LANE_CYCLES + block.pixels * (taking_apart + block.outputs.cycles)
    part = -(-channels // VECTOR) * (_PART_CYCLES + vectors) + channels * lane
    return part * work.window.pixels / block.pixels


def _best_block(work: Depthwise) -> Block:
    """The output is made in equal parts: some whole lines, or some of one line."""
    y, x = work.window.along_x().y, work.window.along_x().x
    counts = range(1, _MOST_PIXELS + 1)
    shapes = [(1, width) for width in counts if x.outputs % width == 0]
    shapes += [(n, x.outputs) for n in counts[1 : _MOST_PIXELS // x.outputs] if y.outputs % n == 0]
    output = best_outputs(work, loops.ROOM)[0]
    blocks = (_block(work, *s, output) for s in shapes if _strip_bytes(work, *s) <= _LARGEST_STRIP)
    worth = _LEAN_WORTH if work.node.cpu.lean else _WORTH

    def price(block: Block) -> float:
        ram = _scratch_bytes(work, block) + _lead(work, block)
        return _cycles(work, block) * (1 + worth * ram / 1024)

    return min(blocks, key=price)


def _lead(work: Depthwise, block: Block) -> int:
    """A part's later blocks of channels read their inputs after its first has been written."""
    channels = len(work.channels)
    lead = work.window.along_x().lead(channels, channels // work.multiplier)
    return lead + block.pixels * channels * (channels > VECTOR)


def _cost(work: Depthwise) -> float:
    unusual = len(outputs.table_for(work).unusual) * work.window.pixels
    return _cycles(work, _best_block(work)) + unusual * outputs.UNUSUAL_OUTPUT_CYCLES


def _plan(work: Depthwise) -> Plan:
    assert work.matrix is not None
    block, channels = _best_block(work), len(work.channels)
    table = best_outputs(work, loops.ROOM)[1]
    strip_lines, strip_width = _strip_shape(work, block.lines, block.width)
    parameters: dict[str, Parameter] = {
        **block.outputs.parameters(),
        **work.window.along_x().parameters(),
        "padding": work.layer.input_zero,
        "channels": channels,
        "multiplier": work.multiplier,
        "unusual_channels": len(table.unusual),
        "copies_vectors": _copies_vectors(work),
        "part_lines": block.lines,
        "part_width": block.width,
        "strip_lines": strip_lines,
        "strip_width": strip_width,
        "add_up": loops.add_up(block),
        "separate": loops.separate(block),
        "rescale": loops.rescale(block),
    }
    order = interleaved(padded(work.matrix, VECTOR, 1), VECTOR)[0]
    arguments = (
        *(work.source, Packed(work.layer.weights, order, VECTOR), *table.arguments),
        *(loops.lane_table(lanes) for lanes in (block.lanes, channels % VECTOR or VECTOR)),
        loops.masks() if block.masked else None,
        *(Scratch(_scratch_bytes(work, block)), work.to),
    )
    return Plan((Call(header(_NAME), _NAME, parameters, arguments),), _lead(work, block))


ENGINE: Engine[Depthwise] = Engine(_NAME, Depthwise, "pie", _accepts, _cost, _plan)
