"""What the model is fed: tflm_benchmark's random bytes, or the user's files."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tmbench.base.errors import InputError
from tmbench.model import front_end
from tmbench.model.graph import Array, Graph, Tensor
from tmbench.model.notes import stored_notes
from tmbench.model.samples.audio import AudioFormat
from tmbench.model.samples.classes import Classes, read_class_names
from tmbench.model.samples.edge_impulse_labels import EDGE_IMPULSE_LABELS
from tmbench.model.samples.labels import (
    Labels,
    labels_from_column,
    labels_from_folders,
    read_labels,
)
from tmbench.model.samples.outputs import class_count, is_class_number, is_detector
from tmbench.model.samples.pairing import FileSample
from tmbench.model.samples.sample_files import SampleFiles
from tmbench.options.inputs import BY_FOLDER, DEFAULT_SEED, SampleOptions

Sample = tuple[bytes, ...]  # one inference: the bytes of each input

_TWISTER_WORDS = 624


@dataclass(frozen=True)
class Samples:
    data: tuple[Sample, ...]
    names: tuple[str, ...]
    labels: tuple[int, ...] | None = None
    random: bool = False
    notes: tuple[str, ...] = ()  # what was assumed, skipped or clipped
    classes: tuple[str, ...] = ()
    detect_at: float | None = None


def load_samples(graph: Graph, options: SampleOptions, count: int) -> Samples:
    """The input files or, without any, `count` random samples with consecutive seeds."""
    samples = _from_files(graph, options) if options.input else _random(graph, options, count)
    return replace(samples, notes=(*stored_notes(graph), *front_end.notes(graph), *samples.notes))


def _random(graph: Graph, options: SampleOptions, count: int) -> Samples:
    for option in ("labels", "classes", "mean", "scale", "resize", "detect_at"):
        if getattr(options, option) not in (None, ()):
            flag = option.replace("_", "-")
            raise InputError(f"--{flag} needs --input: without it the input is random.")
    seeds = range(options.seed, options.seed + count)
    data = tuple(
        random_sample(graph, seed, options.raw_random, low=options.low_bytes) for seed in seeds
    )
    return Samples(data, tuple(f"seed_{seed}" for seed in seeds), random=True)


def _from_files(graph: Graph, options: SampleOptions) -> Samples:
    if options.samples is not None:
        raise InputError("--samples counts random inputs, so it cannot go with --input.")
    audio = AudioFormat(options.sample_rate, options.resize == "pad", front_end.spare_frames(graph))
    files = SampleFiles(graph, options, audio)
    found = files.read(options.input)
    samples = Samples(tuple(sample.data for sample in found), _names(found), notes=files.notes())
    if not options.labels and not options.classes:
        if options.detect_at is not None:
            raise InputError("--detect-at needs --labels, to count false accepts and rejects.")
        return samples
    classes = _classes(graph, options)
    labels = _labels(options.labels, found, classes, files.order_is_clear)
    return replace(
        samples,
        labels=labels.classes,
        notes=samples.notes + labels.notes,
        classes=classes.names,
        detect_at=options.detect_at,
    )


def _labels(
    given: str | None, found: Sequence[FileSample], classes: Classes, order_is_clear: bool
) -> Labels:
    """Without --labels, this takes the labels in the samples, or else their folders or names."""
    labelled_files = {(s.source, s.file) for s in found if s.label is not None}
    recordings = {(source / file).resolve() for source, file in labelled_files}
    if recordings and (given is None or Path(given).resolve() in recordings):
        return labels_from_column(found, classes)
    if given is None:
        lists = {source / EDGE_IMPULSE_LABELS for source in {sample.source for sample in found}}
        present = sorted(str(path) for path in lists if path.is_file())
        if present and len(lists) > 1:
            raise InputError(
                f"{present[0]} labels only its own folder. Give the folder above as --input, or "
                "name one file of labels with --labels."
            )
        given = present[0] if present else None
    if given is None or _means_folders(given, found):
        return labels_from_folders(found, classes)
    return read_labels(Path(given), _names(found), classes, order_is_clear)


def _names(found: Sequence[FileSample]) -> tuple[str, ...]:
    """Names the samples. The names include the folders if two folders hold files of one name."""
    names = tuple(sample.name for sample in found)
    if len({(s.source, s.file) for s in found}) == len({s.file for s in found}):
        return names
    return tuple((sample.source / sample.name).as_posix() for sample in found)


def _means_folders(labels: str, found: Sequence[FileSample]) -> bool:
    if labels == BY_FOLDER:
        return not Path(labels).is_file()
    return Path(labels).resolve() in {folder.resolve() for folder in {s.source for s in found}}


def _classes(graph: Graph, options: SampleOptions) -> Classes:
    output = graph.outputs[0] if graph.outputs else None
    count = output and (2 if is_detector(output) else class_count(output))
    if not output or not count:
        found = f"has the shape {list(output.shape)}" if output else "is missing"
        raise InputError(
            f"--labels needs one score per class in the model's first output, which {found}."
        )
    if options.detect_at is not None and not is_detector(output):
        raise InputError(
            f"--detect-at is for a model with one score, but this one's output is "
            f"{output.type} {list(output.shape)}."
        )
    names = read_class_names(options.classes) if options.classes else ()
    if options.classes and is_class_number(output):
        count = len(names)
    if options.classes and len(names) != count:
        order = (
            "the negative, then the positive" if is_detector(output) else "in the output's order"
        )
        raise InputError(f"--classes has {len(names)} names. The model needs {count}: {order}.")
    return Classes(count, names)


def random_sample(
    graph: Graph, seed: int = DEFAULT_SEED, raw: bool = False, *, low: bool = False
) -> Sample:
    """Makes tflm_benchmark's input. Unless `raw`, a float32 takes one draw and lies in [-1, 1]."""
    twister = _twister(seed)
    return tuple(_random_values(tensor, twister, raw, low).tobytes() for tensor in graph.inputs)


def _twister(seed: int) -> random.Random:
    """Python's MT19937, seeded as std::mt19937 is. numpy.random takes longer to import."""
    state = [seed & 0xFFFFFFFF]
    for index in range(1, _TWISTER_WORDS):
        state.append((1812433253 * (state[-1] ^ state[-1] >> 30) + index) & 0xFFFFFFFF)
    twister = random.Random()
    twister.setstate((3, (*state, _TWISTER_WORDS), None))
    return twister


def _random_values(tensor: Tensor, twister: random.Random, raw: bool, low: bool) -> Array:
    """Takes one byte of each draw. libstdc++ takes the top one, and libc++ the `low` one."""
    per_element = tensor.type == "float32" and not raw
    count = tensor.size if per_element else tensor.nbytes
    step = 1 << 20
    draws = b"".join(
        twister.randbytes(4 * min(step, count - i))[0 if low else 3 :: 4]
        for i in range(0, count, step)
    )
    values = np.frombuffer(draws, np.uint8)
    if per_element:
        return values.astype(np.float32) / np.float32(127.5) - np.float32(1)
    return values & 1 if tensor.type == "bool" else values
