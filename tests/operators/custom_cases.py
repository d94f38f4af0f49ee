"""For each of TFLM's custom operators, a function from (rng, type) to one random case of it."""

from functools import partial

import numpy as np

from tests.kernels.layers import pick
from tests.support.graphs import constant, graph, op, tensor, with_custom
from tests.support.rig import Case

_TYPE_CODES = {"float32": 0, "int32": 2, "int16": 7}


def noise(rng, like):
    """Makes values of any loudness. Now and then they lie at the ends of the type's range."""
    if like.type == "float32":
        return rng.uniform(-4, 4, like.shape)
    limits = np.iinfo(like.dtype)
    values = rng.integers(limits.min, limits.max, like.shape, like.dtype, endpoint=True)
    if rng.random() < 0.15:
        ends = np.array([limits.min, limits.max], like.dtype)
        return np.where(rng.random(like.shape) < 0.5, rng.choice(ends, like.shape), values)
    size = pick(rng, None, like.shape)
    return values >> np.asarray(rng.integers(0, limits.bits, size), like.dtype)


def case(rng, *operators, inferences=4, make=noise):
    model = with_custom(graph(*operators))
    return Case(model, [[make(rng, t) for t in model.inputs] for _ in range(inferences)])


def count(rng, most, least=1):
    return int(rng.integers(least, most + 1))


def rows(rng):
    return pick(rng, [], [1], [count(rng, 3)], [2, 2])


def where_valid(values, valid):
    """TFLM leaves the frames unwritten until they are valid."""
    zeros = constant(np.zeros(values.shape), "int16")
    return op("SELECT_V2", [valid, values, zeros], [tensor(values.shape, "int16")])


def fft(name, rng, type, length=None):
    length, outer = length or pick(rng, 4, 6, 10, 16, 24, 30, 64, 90, 100, 256, 400), rows(rng)
    sizes = pick(rng, length, count(rng, length)), length + 2
    if name == "SignalIrfft":
        sizes = length + 2, length
    source, output = (tensor([*outer, size], type) for size in sizes)
    return case(rng, op(name, [source], [output], T=_TYPE_CODES[type], fft_length=length))


def window(rng, type):
    source = tensor([*rows(rng), count(rng, 70)], type)
    weights = tensor(source.shape[-1:], type)
    weights = pick(rng, weights, constant(noise(rng, weights), type))
    output = tensor(source.shape, type)
    return case(rng, op("SignalWindow", [source, weights], [output], shift=count(rng, 16, 0)))


def auto_scale(rng, type):
    size = count(rng, 30)
    outputs = [tensor([size], type), tensor([], "int32")]
    return case(rng, op("SignalFftAutoScale", [tensor([size], type)], outputs), inferences=30)


def energy(rng, type):
    size = count(rng, 50)
    start = count(rng, size - 1, 0)
    end, whole = count(rng, size, start + 1), tensor([size], "uint32")
    signed, bounds = tensor([size], "int32"), [constant([n], "int32") for n in (start, end, 1)]
    return case(
        rng,
        op("SignalEnergy", [tensor([2 * size], type)], [whole], start_index=start, end_index=end),
        op("CAST", [whole], [signed]),
        op("STRIDED_SLICE", [signed, *bounds], [tensor([end - start], "int32")]),
    )


def filter_bank(rng, type):
    channels, size, low = count(rng, 12), count(rng, 60, 10), pick(rng, 0, 0, -32768)
    widths = rng.integers(0, 9, channels + 1)
    slopes = rng.integers(low, 32768, (2, widths.sum() + 1)) * (rng.random(widths.sum() + 1) < 0.8)
    tables = *slopes, rng.integers(0, size - widths), widths.cumsum() - widths, widths
    inputs = [tensor([size], type), *(constant(table, "int16") for table in tables)]
    outputs = [tensor([channels], "uint64")]
    return case(rng, op("SignalFilterBank", inputs, outputs, num_channels=channels))


def square_root(rng, type):
    """Some inputs lie beside a square or halfway between two, where the rounding changes."""
    roots = [int(r) for r in noise(rng, tensor([60], "uint32"))] + [2**16 - 1, 2**32 - 1]
    close = [max(r * r + d, 0) for r in roots for d in (-1, 0, r, r + 1, 2 * r)]
    source, bits = tensor([len(close)], type), tensor([], "int32")
    operator = op("SignalFilterBankSquareRoot", [source, bits], [tensor(source.shape, "uint32")])
    samples = [[np.array(close, np.uint64), 0], *([noise(rng, source), n] for n in (0, 0, 3, 14))]
    return Case(with_custom(graph(operator)), samples)


def spectral_subtraction(rng, type):
    size, bits = count(rng, 20), count(rng, 16, 8)
    shares = [count(rng, 2**bits) for _ in range(3)]
    options = {
        **{"smoothing": shares[0], "one_minus_smoothing": 2**bits - shares[0]},
        **{"alternate_smoothing": shares[1], "alternate_one_minus_smoothing": 2**bits - shares[1]},
        **{"min_signal_remaining": shares[2] // 4, "spectral_subtraction_bits": bits},
        **{"clamping": pick(rng, True, False), "num_channels": size},
        "smoothing_bits": count(rng, 12, 0),
    }
    source, *outputs = (tensor([size], type) for _ in range(3))
    return case(rng, op("SignalFilterBankSpectralSubtraction", [source], outputs, **options))


def pcan(rng, type):
    source, estimate, output = (tensor([200], type) for _ in range(3))
    gains = constant(noise(rng, tensor([125], "int16")), "int16")
    operator = op("SignalPCAN", [source, estimate, gains], [output], snr_shift=count(rng, 20, 0))
    return case(rng, operator)


def log(rng, type):
    options = {"input_correction_bits": count(rng, 4, 0), "output_scale": pick(rng, 64, 1600, 9999)}
    source, output = tensor([1500], type), tensor([1500], "int16")
    return case(rng, op("SignalFilterBankLog", [source], [output], **options))


def delay(rng, type):
    source = tensor([*rows(rng), count(rng, 20)], type)
    output = tensor(source.shape, type)
    return case(rng, op("SignalDelay", [source], [output], delay_length=count(rng, 30, 0)))


def framer(rng, type):
    outer, frames, step, prefill = rows(rng), count(rng, 3), count(rng, 9), pick(rng, True, False)
    size = count(rng, 4 * step, step if prefill else 1)
    outputs = [tensor([*outer, frames, size], type), tensor([], "bool")]
    options = {"frame_size": size, "frame_step": step, "prefill": prefill}
    operator = op("SignalFramer", [tensor([*outer, frames * step], type)], outputs, **options)
    return case(rng, operator, where_valid(*outputs), inferences=6)


def stacker(rng, type):
    size, left, right = count(rng, 11), count(rng, 3, 0), count(rng, 3, 0)
    outputs = [tensor([size * (left + right + 1)], type), tensor([], "bool")]
    options = {
        **{"num_channels": size, "stacker_step": count(rng, left + right + 1)},
        **{"stacker_left_context": left, "stacker_right_context": right},
    }
    operator = op("SignalStacker", [tensor([size], type)], outputs, **options)
    return case(rng, operator, where_valid(*outputs), inferences=12)


def overlap_add(rng, type):
    outer, frames, size = rows(rng), count(rng, 3), count(rng, 20)
    step = count(rng, size)
    source, output = tensor([*outer, frames, size], type), tensor([*outer, frames * step], type)
    operator = op("SignalOverlapAdd", [source], [output], T=_TYPE_CODES[type], frame_step=step)
    return case(rng, operator)


def circular_buffer(rng, type):
    frame, zero = [count(rng, 3), count(rng, 20)], count(rng, 100, -100)
    history = tensor([1, count(rng, 5), *frame], type, 0.1, zero, is_variable=True)
    operator = op(
        "CIRCULAR_BUFFER", [tensor([1, 1, *frame], type, 0.1, zero)], [history], cycles_max=1
    )
    return case(rng, operator, inferences=7)


def detection(rng, type):
    """Scores are few, so that some are equal. There are enough to fill every row in one round."""
    boxes, classes, by_class = count(rng, 90, 60), count(rng, 4), pick(rng, True, False)
    most = count(rng, 12 if by_class else 5)
    anchors = constant(rng.uniform([0, 0, 0.2, 0.2], [1, 1, 0.5, 0.5], (boxes, 4)), "float32")
    encodings = tensor([1, boxes, pick(rng, 4, 4, 6)], type)
    scores = tensor([1, boxes, classes + pick(rng, 0, 1)], type)
    outputs = [tensor(shape, "float32") for shape in ([1, most, 4], [1, most], [1, most], [1])]
    options = {
        **{"max_detections": most, "max_classes_per_detection": 1, "num_classes": classes},
        **{"use_regular_nms": by_class, "detections_per_class": count(rng, 8)},
        "nms_score_threshold": pick(rng, 0.0, 3.5) if by_class else 0.0,
        "nms_iou_threshold": pick(rng, 0.1, 0.3, 0.6),
        **{"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 6.0},
    }
    operator = op("TFLite_Detection_PostProcess", [encodings, scores, anchors], outputs, **options)
    return case(rng, operator, make=lambda rng, like: rng.integers(-16, 17, like.shape) / 4)


CUSTOM_MAKERS = {
    "CIRCULAR_BUFFER": circular_buffer,
    "SignalDelay": delay,
    "SignalEnergy": energy,
    "SignalFftAutoScale": auto_scale,
    "SignalFilterBank": filter_bank,
    "SignalFilterBankLog": log,
    "SignalFilterBankSpectralSubtraction": spectral_subtraction,
    "SignalFilterBankSquareRoot": square_root,
    "SignalFramer": framer,
    "SignalIrfft": partial(fft, "SignalIrfft"),
    "SignalOverlapAdd": overlap_add,
    "SignalPCAN": pcan,
    "SignalRfft": partial(fft, "SignalRfft"),
    "SignalStacker": stacker,
    "SignalWindow": window,
    "TFLite_Detection_PostProcess": detection,
}
