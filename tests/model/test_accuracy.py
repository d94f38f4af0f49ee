"""What is counted from outputs and labels, and the tables that show it."""

from pathlib import Path

import numpy as np
import pytest

from tests.model.test_inputs import passing
from tmbench.base.errors import InputError
from tmbench.model.samples.accuracy import accuracy
from tmbench.model.samples.inputs import load_samples
from tmbench.options.inputs import InputOptions
from tmbench.report.accuracy import sections
from tmbench.results import Result


def measured(scores, labels, **options):
    """Counts the accuracy of these scores, with a model whose output is its input."""
    scores = np.array(scores, np.float32).reshape(len(labels), -1)
    np.save("x.npy", scores)
    Path("labels.txt").write_text("\n".join(map(str, labels)))
    model = passing([1, scores.shape[1]], "float32")
    samples = load_samples(model, InputOptions(input="x.npy", labels="labels.txt", **options), 1)
    return accuracy(model, samples, samples.data)


def tables(found, limit=10):
    shown = sections(Result(status="passed", accuracy=found), limit)
    return {title: [table.header, *table.rows] for title, table in shown}


def test_the_confusion_matrix_and_the_wrong_samples():
    scores = [[9, 0, 0], [0, 0.5, 0], [0, 9, 0], [0, 9, 1], [np.nan, 0, 1]]
    found = measured(scores, ["no", "no", "yes", "yes", "up"], classes="no,yes,up")
    assert (found.top1, found.correct, found.samples, found.detection) == (0.6, 3, 5, None)
    matrix, wrong = tables(found).values()
    assert matrix == [
        ("Label", "no", "yes", "up", "no answer", "Right"),
        ("no", "1", "1", "0", "0", "50.00%"),
        ("yes", "0", "2", "0", "0", "100.00%"),
        ("up", "0", "0", "0", "1", "0.00%"),
    ]
    assert wrong[1] == ("x.npy[1]", "no", "yes", "0.5")
    assert wrong[2][:3] == ("x.npy[4]", "up", "no answer")
    assert "Wrong samples (1 of 2; --json has all)" in tables(found, 1)


def test_many_classes_get_a_list_of_mistakes():
    found = measured(np.eye(20)[[*range(20), 3, 3, 5]], [*range(20), 4, 4, 0])
    assert tables(found)["Commonest mistakes"][1:] == [("4", "3", "2"), ("0", "5", "1")]


@pytest.mark.parametrize(
    ("threshold", "accepts", "rejects"), [(None, 2, 1), (0.9, 1, 1), (0.95, 0, 2)]
)
def test_a_detector_at_a_threshold(threshold, accepts, rejects):
    found = measured([0.1, 0.5, 0.9, 0.4, 0.9, 1], [0, 0, 0, 1, 1, 1], detect_at=threshold)
    assert found.correct == 6 - accepts - rejects
    errors = tables(found)[f"Detection from a score of {threshold or 0.5}"]
    assert [row[:3] for row in errors[1:]] == [
        ("False accepts", str(accepts), "3"),
        ("False rejects", str(rejects), "3"),
    ]


def test_logits_need_a_threshold_and_several_scores_take_none():
    with pytest.raises(InputError, match="not probabilities"):
        measured([-2, 0.2], [0, 1])
    assert measured([-2, 0.2], [0, 1], detect_at=0).top1 == 1
    with pytest.raises(InputError, match="one score"):
        measured([[0, 1], [1, 0]], [0, 1], detect_at=0.5)
