"""Sensor recordings as input, and their labels."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.model.test_inputs import loaded, passing
from tests.support import needs
from tests.support.command import results
from tests.support.graphs import graph, op, tensor
from tmbench.base.errors import InputError
from tmbench.model.reader import read_model
from tmbench.model.samples.inputs import load_samples
from tmbench.options.job import Job

FLAT = passing([1, 4], "float32")
TWO_CLASSES = graph(op("SUM", [tensor([1, 4], "float32")], [tensor([1, 2], "float32")]))
WINDOWS = [[[1.5, -2, 0.25, 4]], [[-5, 6, 7, 0.5]]]
VALUES = [[1.5, -2], [0.25, 4], [-5, 6], [7, 0.5]]


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, "utf-8", newline="")
    return name


def samples(model, *inputs, **options):
    return load_samples(model, Job(model="", input=inputs, **options), 1)


@pytest.mark.parametrize(
    "text",
    [
        "aX,aY\n1.5,-2\n0.25,4\n\n-5,6\n7,0.5\n\n",
        "aX,aY\r\r\n1.5,-2\r\r\n0.25,4\r\r\n\r\r\n-5,6\r\r\n7,0.5\r\r\n",
        "aX,aY\n1.5,-2\n0.25,4\n9,9\n\n-5,6\n7,0.5\n9,9\n\n9,9\n",
        "IMU ready\naX,aY\n1.5,-2\n0.25,4\naX,aY\n-5,6\n7,0.5\nDone\n",
        "10:00:01.120 -> 1.5,-2\n10:00:01.130 -> 0.25,4\n10:00:01.140 -> \n-5,6\n7,.5",
        "timestamp,accX,accY\n0,1.5,-2\n\n16,0.25,4\n32,-5,6\n48,7,0.5\n",
        "\ufeffx;Time (s);y;\r\n1,5;0,0;-2;\r\n0,25;0,1;4;\r\n-5;0,2;6;\r\n7;0,3;0,5;\r\n",
        "time,x,y\nms,g,g\n12:00:01,1.5,-2\n12:00:02,.25,4\n12:00:03,-5,6\n12:00:04,7,0.5\n",
        ",0,1\n0,1.5,-2\n1,0.25,4\n2,-5,6\n3,7,0.5\n",
        "0,1\n1.5,-2\n0.25,4\n-5,6\n7,0.5\n",
        "# x y\n1.5e0  -2\n2.5e-1 4\n-5 6\n7 0.5\n",
        "100\t1.5\t-2\n116\t0.25\t4\n133\t-5\t6\n149\t7\t0.5\n",
        "x,y,note\n1.5,-2,checked\n0.25,4,\n-5,6,\n7,0.5,\n",
        "T,rh\n1.5,-2\n0.25,4\n-5,6\n7,0.5\n",
        "1.5,-2,0.25,4\n-5,6,7,0.5\n",
        json.dumps({"payload": {"sensors": [{"name": "x"}, {"name": "y"}], "values": VALUES}}),
        json.dumps(VALUES),
        json.dumps([{"t": i, "x": x, "y": y} for i, (x, y) in enumerate(VALUES)]),
    ],
)
@pytest.mark.parametrize("name", ["take.CSV", "take.log"])
def test_recordings_as_people_save_them(name, text):
    assert loaded(FLAT, write(name, text)) == WINDOWS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y\n1,2\n3,ovf\n", "line 3 has 'ovf' in column 2"),
        ("x,y\nnan,nan\n1,2\n3,4\n", "line 2 has 'nan'"),
        ("x,y\n1\n1,2\n3,4\n", "line 2 has nothing in column 2"),
        ("x,y\n1,2\n3,4,5\n", "'5' in column 3, which has no heading"),
        ("x,y,z\n1,2,3\n", r"rows of 3 values \(x, y, z\)"),
        ("accY,accX\n1,2\n3,4\n", "unusual order"),
        ("x,y\n1,2\n#DIV/0!,4\n5,6\n", "line 3 has 'DIV/0!'"),
        ("x,y\n1,2\n", "only 1 rows"),
        ("x,y\n1,2\n\n3,4\n9,6\n7,8\n", "capture from line 2 to line 2"),
        ("time,x,y\n5,1,2\n4,3,4\n", "time goes back in line 3"),
        ("x;y\n1,234;2\n3;4\n", "decimals or thousands"),
        ("0,1.5\n16,0.2\n32,7\n48,1\n", "counts up as a time does"),
        ("no numbers here!", "is text, but has no rows"),
        ('{"payload": {"values": [[1, 2]', "Cannot read"),
        ('{"a": 1}', "holds no recording"),
    ],
)
def test_a_recording_that_leaves_a_doubt_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        loaded(FLAT, write("take.csv", text))


def test_the_inputs_shape_decides_the_layout():
    write("a.csv", "x,y\n1,20\n5,40\n3,60\n")
    for shape, expected in {
        (1, 6): [0, 10, 4, 30, 2, 50],
        (1, 3, 2, 1): [0, 10, 4, 30, 2, 50],
        (1, 2, 3): [0, 4, 2, 10, 30, 50],
    }.items():
        assert loaded(passing(shape, "float32"), "a.csv", mean=(1, 10)) == [[expected]]
    with pytest.raises(InputError, match="do not fill"):
        loaded(passing([1, 4, 3], "float32"), "a.csv")


def test_text_holds_real_values():
    assert loaded(passing([1, 2]), write("a.csv", "1,-2\n")) == [[[5, -1]]]
    with pytest.raises(InputError, match="quantised already"):
        loaded(passing([1, 2]), write("a.csv", "100,-128\n"))


def test_what_is_left_out_is_named():
    notes = samples(FLAT, write("a.csv", "Boot\ntime,x,y\n0,1,2\n1,3,4\n2,5,6\n")).notes
    assert notes[1:] == (
        "Left out, as not data: the time or index column 'time', the text in line 1 of a.csv.",
        "Left out, as too few for a window: 1 of the rows of a.csv.",
    )


def test_the_recordings_of_one_input_must_have_the_same_columns():
    write("set/a.csv", "p,q\n1,2\n3,4\n")
    for text, words in [("q,p\n1,2\n3,4\n", "different orders"), ("1,9,3,4\n", "same columns")]:
        write("set/b.csv", text)
        with pytest.raises(InputError, match=words):
            loaded(FLAT, "set")


def info_labels(**labels):
    files = [
        {"path": f"{k}.csv", "label": {"type": "label", "label": v}} for k, v in labels.items()
    ]
    return json.dumps({"version": 1, "files": files})


def test_labels_follow_the_windows():
    write("set/idle.1.csv", "x,y\n1,2\n0,4\n5,6\n7,8\n")
    write("set/wave.csv", "x,y\n1,2\n3,4\n")

    def labels(**options):
        return samples(TWO_CLASSES, "set", classes="wave,idle", **options).labels

    assert labels() == (1, 1, 0)
    assert labels(labels=write("l.csv", "wave.csv,1\nidle.1.csv,0\n")) == (0, 0, 1)
    assert labels(labels=write("l.csv", "0\n1\n")) == (0, 0, 1)
    assert labels(labels=write("l.csv", "0\n1\n0\n")) == (0, 1, 0)
    write("set/info.labels", info_labels(**{"wave": "idle", "idle.1": "wave"}))
    assert labels() == labels(labels="set/info.labels") == (0, 0, 1)
    write("set/info.labels", info_labels(wave="idle"))
    with pytest.raises(InputError, match=r"no label for idle\.1\.csv"):
        labels()


def test_no_window_spans_two_labels_of_a_label_column():
    write("a.csv", "x,y,Label\n1.5,-2,b\n0.25,4,b\n9,9,b\n-5,6,a\n7,0.5,a\n")
    assert loaded(TWO_CLASSES, "a.csv") == WINDOWS
    assert samples(TWO_CLASSES, "a.csv", classes="a,b").labels == (1, 0)


def test_edge_impulses_and_arduinos_own_files():
    folder = needs.shared("faults/0.2.0")
    imu = read_model(folder / "imu.tflite").graph
    found = samples(imu, folder / "motion", classes="idle,wave")
    assert found.labels == (0, 0, 0, 1, 1)
    rows = [
        np.loadtxt(folder / "motion/idle.1.csv", delimiter=",", skiprows=1)[:, 1:],
        json.loads((folder / "motion/idle.2.json").read_text())["payload"]["values"],
        np.loadtxt(folder / "motion/wave.csv", delimiter=",", skiprows=1),
    ]
    assert b"".join(data for (data,) in found.data) == np.vstack(rows).astype("f4").tobytes()


def test_edge_impulses_own_images_and_labels():
    needs.wheel()
    needs.target("x86")
    folder = needs.shared("faults/0.2.0")
    images = folder / "ei_images"
    options = ["--scale", "1/255", "--resize", "area", "--classes", "b,a"]
    (result,) = results(
        "run",
        folder / "image.tflite",
        "--input",
        images,
        "--labels",
        images / "info.labels",
        *options,
    )
    assert {row["label"] for row in result["accuracy"]["confusion"]} == {0, 1}
