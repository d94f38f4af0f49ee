"""Comparing a model's first output with the labels."""

import math
from collections import Counter
from collections.abc import Sequence

from tmbench.base.errors import InputError
from tmbench.model.graph import Graph, Tensor
from tmbench.model.samples.inputs import Samples
from tmbench.model.samples.outputs import is_class_number, is_detector, real_values, top1
from tmbench.results.accuracy import Accuracy, Confusion, Detection, WrongSample

_DEFAULT_THRESHOLD = 0.5

_Answer = tuple[int | None, float | None]  # a class and its score


def accuracy(graph: Graph, samples: Samples, outputs: Sequence[Sequence[bytes]]) -> Accuracy | None:
    """`outputs` has each sample's outputs. A sample that gave none, or NaN, counts as wrong."""
    if samples.labels is None:
        return None
    tensor = graph.outputs[0]
    firsts = [sample[0] if sample else b"" for sample in outputs]
    detection = None
    if is_detector(tensor):
        scores = [_score(tensor, data, 0) for data in firsts]
        threshold = _threshold(samples.detect_at, scores)
        answers = [(None if s is None else int(_reaches(s, threshold)), s) for s in scores]
        detection = _detection(threshold, samples.labels, answers)
    else:
        answers = [_winner(tensor, data) for data in firsts]
    rows = list(zip(samples.names, samples.labels, answers, strict=True))
    wrong = tuple(
        WrongSample(name=name, label=label, predicted=predicted, score=score)
        for name, label, (predicted, score) in rows
        if predicted != label
    )
    counts = Counter((label, predicted) for _, label, (predicted, _) in rows)
    return Accuracy(
        top1=(len(rows) - len(wrong)) / len(rows),
        correct=len(rows) - len(wrong),
        samples=len(rows),
        classes=samples.classes,
        confusion=tuple(
            Confusion(label=label, predicted=predicted, count=counts[label, predicted])
            for label, predicted in sorted(counts, key=lambda k: (k[0], k[1] is None, k[1] or 0))
        ),
        wrong=wrong,
        detection=detection,
    )


def _score(tensor: Tensor, data: bytes, index: int) -> float | None:
    score = float(real_values(tensor, data).ravel()[index]) if data else math.nan
    return score if math.isfinite(score) else None


def _reaches(score: float, threshold: float) -> bool:
    """Compares as firmware does, in float32. As a double, a score of 0.9f would be below 0.9."""
    return score >= threshold or math.isclose(score, threshold, rel_tol=2**-24)


def _winner(tensor: Tensor, data: bytes) -> _Answer:
    predicted = top1(tensor, data)
    if predicted < 0:
        return None, None
    return predicted, None if is_class_number(tensor) else _score(tensor, data, predicted)


def _threshold(given: float | None, scores: Sequence[float | None]) -> float:
    if given is not None:
        return given
    known = [score for score in scores if score is not None]
    if known and not 0 <= min(known) <= max(known) <= 1:
        raise InputError(
            f"The model's scores run from {min(known):.4g} to {max(known):.4g}, so they are not "
            "probabilities. Give --detect-at the score from which a sample counts as class 1."
        )
    return _DEFAULT_THRESHOLD


def _detection(threshold: float, labels: Sequence[int], answers: Sequence[_Answer]) -> Detection:
    missed = Counter(
        label for label, (predicted, _) in zip(labels, answers, strict=True) if predicted != label
    )
    return Detection(
        threshold=threshold,
        false_accepts=missed[0],
        negatives=labels.count(0),
        false_rejects=missed[1],
        positives=labels.count(1),
    )
