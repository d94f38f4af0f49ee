"""Label files, class names and folders named by class."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import needs
from tests.support.graphs import graph, op, tensor
from tmbench.base.errors import InputError
from tmbench.model.reader import read_model
from tmbench.model.samples.classes import Classes, read_class_names
from tmbench.model.samples.inputs import load_samples
from tmbench.model.samples.labels import read_labels
from tmbench.options.job import Job

PETS = ("cat.png", "dog.png", "owl.png")
CLIPS = ("clip_00.npy", "clip_01.npy", "clip_02.npy")
ROWS = ("x.npy[0]", "x.npy[1]", "x.npy[2]")
WORDS = ("no", "turn on", "yes")


def read(text, names=PETS, classes=()):
    Path("labels.csv").write_text(text, newline="")
    return read_labels(Path("labels.csv"), names, Classes(3, classes)).classes


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (PETS, "2\n0\n1\n"),
        (PETS, "[2, 0, 1]"),
        (PETS, "2 0 1"),
        (PETS, '{"owl.png": 1, "cat.png": 2, "dog.png": 0}'),
        (PETS, "\ufeffTrue label\r\n2\r\n0\r\n\r\n1"),
        (PETS, "file,label\nowl.png,1\ncat.png,2\nemu.png,1\ndog.png,0\n"),
        (PETS, 'My set;\nLabel;File\n2.0;"CAT.PNG"\n0;data\\dog.png\n1;owl\n'),
        (PETS, "Labels\nowl.png 1\ncat.png 2\ndog.png 0\n"),
        (PETS, "# fold file label\n1 owl.png 1\n1 cat.png 2\n1 dog.png 0\n"),
        (PETS, ",file,label\n0,owl.png,1\n1,cat.png,2\n2,dog.png,0\n"),
        (PETS, "file,x,y,label\nowl.png,0,0,1\ncat.png,0,0,2\ndog.png,1,1,0\n"),
        (PETS, "file,class,classID\nowl.png,b,1\ncat.png,c,2\ndog.png,a,0\n"),
        (PETS, 'file,note,label\nowl.png,"a\ncat.png,0",1\ncat.png,,2\ndog.png,,0\n'),
        (PETS, ",label,split,weight\n0,2,test,0.5\n1,0,test,0.25\n2,1,test,0.1\n"),
        (PETS, "ImageId,Label\n1,2\n2,0\n3,1\n"),
        (CLIPS, "id,label\n2,1\n0,2\n1,0\n"),
        (ROWS, "index,label\n2,1\n0,2\n1,0\n"),
        (("0.png", "1.png", "2.png"), ",file,label\n0,2.png,1\n1,0.png,2\n2,1.png,0\n"),
        (("a/1.png", "b/1.png", "b/2.png"), "set/b/1.png,0\na/1.png,2\na/2.png,0\nb/2.png,1\n"),
    ],
)
def test_labels_as_people_save_them(names, text):
    assert read(text, names) == (2, 0, 1)


@pytest.mark.parametrize(
    "text",
    [
        "yes\nno\nturn on\n",
        "label\nYes\nNO\n1\n",
        ",file,label\n0,owl.png,turn on\n1,dog.png,no\n2,cat.png,yes\n",
        "owl,turn on\ncat,yes\ndog,no\n",
    ],
)
def test_labels_by_name(text):
    assert read(text, classes=WORDS) == (2, 0, 1)


@pytest.mark.parametrize(
    ("names", "text", "words"),
    [
        (PETS, "2\n0\n", "2 labels for 3 samples"),
        (PETS, "id\n2\n0\n1\n", "heading 'label'"),
        (PETS, "1\n2\n3\n", "the model's are 0 to 2"),
        (PETS, "2\n0.5\n1\n", "line 2, '0.5' is not a class number"),
        (PETS, "cat.png,2\ndog.png,0\n", "no label for owl.png"),
        (PETS, "cat.png,2\ndog.png,0\nowl.png,1\ncat.png,1\n", "cat.png has different classes"),
        (PETS, "cat.png,2,1\ndog.png,0,1\nowl.png,1,1\n", "several cells"),
        (PETS, "0,cat.png,no\n1,dog.png,yes\n2,owl.png,no\n", "several cells"),
        (PETS, ",file,label\n0,cat.png,no\n1,dog.png,yes\n2,owl.png,no\n", "--classes"),
        (PETS, ",label\n0,no\n1,yes\n2,no\n", "--classes"),
        (PETS, "file,fold\ncat.png,2\ndog.png,0\nowl.png,1\n", "heading 'label'"),
        (PETS, "file,label,class\ncat.png,2,1\ndog.png,0,0\nowl.png,1,1\n", "different classes"),
        (PETS, "file,label\ncat.png,2\nlabel,file\n0,dog.png\n1,owl.png\n", "change places"),
        (PETS, "name,label\ndog_7,2\ncat_1,0\ncow_3,1\n", "'name' has keys such as 'dog_7'"),
        (PETS, "dog_7,2\ncat_1,0\ncow_3,1\n", "column 1 has keys"),
        (PETS, "id,label\n2,1\n0,2\n1,0\n", "'id' has keys"),
        (PETS, "take,label\n12,1\n10,2\n11,0\n", "'take' has keys"),
        (CLIPS, "id,label\n3,1\n1,2\n2,0\n", "'id' has keys"),
        (ROWS, ",label\n2,1\n0,2\n1,0\n", "column 1 has keys"),
        (("a/1.png", "a/2.png", "a/3.png"), "b/1.png,0\nb/2.png,1\nb/3.png,2\n", "has keys"),
    ],
)
def test_labels_that_leave_a_doubt_are_refused(names, text, words):
    with pytest.raises(InputError, match=words):
        read(text, names)


def test_names_that_are_numbers_are_never_mixed_with_class_numbers():
    assert read("3\n1\n2\n", classes=("1", "2", "3")) == (2, 0, 1)
    with pytest.raises(InputError, match="'0' is not one of --classes"):
        read("2\n0\n1\n", classes=("1", "2", "3"))


@pytest.mark.parametrize(
    "array", [[2, 0, 1], [[2.0], [0], [1]], np.eye(3)[[2, 0, 1]], ["yes", "no", "1"]]
)
def test_labels_in_an_array(array):
    np.save("labels.npy", array)
    assert read_labels(Path("labels.npy"), PETS, Classes(3, WORDS)).classes == (2, 0, 1)


def test_label_files_with_ids_words_or_other_names():
    faults = needs.shared("faults")
    model = read_model(faults / "ident4.tflite").graph

    def labels(file, **options):
        job = Job(model="", input=(faults / "clips",), labels=faults / file, **options)
        return load_samples(model, job, 1).labels

    assert labels("labels_by_id.csv") == (0, 1, 2, 3)
    assert labels("labels_words.csv", classes="a,b,yes,no") == (3, 2, 3, 2)
    with pytest.raises(InputError, match="'no' is not a class number"):
        labels("labels_words.csv")
    with pytest.raises(InputError, match="keys such as 'dog_7'"):
        labels("labels_other_names.csv")


@pytest.mark.parametrize(
    "text",
    [
        "no\nturn on\nyes",
        "\ufeff0 no\r\n2 yes\r\n1 turn on\r\n\r\n",
        "no, turn on, yes\n",
        "no,\nturn on,\nyes,\n",
        '"2","yes"\n"0","no"\n"1","turn on"\n',
        "# exported\nindex;name;\n0.0;no;\n;;\n1.0;turn on;\n2.0;yes;\n",
        '["no", "turn on", "yes"]',
        '{"1": "turn on", "0": "no", "2": "yes"}',
    ],
)
def test_class_names_in_a_file(text):
    Path("classes.txt").write_text(text, newline="")
    assert read_class_names(["classes.txt"]) == WORDS


def test_commas_in_class_names_stay_and_an_empty_file_is_refused():
    Path("classes.txt").write_text("tench, Tinca tinca\ngoldfish\nshark, man-eater\n")
    assert read_class_names(["classes.txt"]) == (
        "tench, Tinca tinca",
        "goldfish",
        "shark, man-eater",
    )
    Path("classes.txt").write_text("\n")
    with pytest.raises(InputError, match="is empty"):
        read_class_names(["classes.txt"])


def in_folders(*files, inputs=("set",), **options):
    for file in files:
        Path("set", file).parent.mkdir(parents=True, exist_ok=True)
        np.save(Path("set", file), np.zeros(3, np.int8))
    model = graph(op("ABS", [tensor([1, 3])], [tensor([1, 3])]))
    samples = load_samples(model, Job(model="", input=inputs, **options), 1)
    return dict(zip(samples.names, samples.labels, strict=True))


def test_folders_named_by_class():
    expected = {"No/a.npy": 0, "yes/a.npy": 2, "yes/anna/b.npy": 2}
    assert in_folders(*expected, classes=WORDS) == expected
    assert in_folders(classes=WORDS, labels="folders") == expected
    assert in_folders(classes="no,x,yes", labels="set") == expected
    two = in_folders(inputs=("set/yes/a.npy", "set/No"), classes=WORDS)
    assert two == {"set/yes/a.npy": 2, "set/No/a.npy": 0}
    for options, words in [
        ({"labels": "folders"}, "list them with --classes"),
        ({"classes": "no,a,b"}, "'yes' is not one of --classes"),
        ({"classes": "no,yes"}, "2 names. The model needs 3"),
        ({"classes": "no,yes,No"}, "'No' twice"),
        ({"classes": "no,yes,anna"}, "name different classes"),
    ]:
        with pytest.raises(InputError, match=words):
            in_folders(**options)


def test_folders_named_by_number():
    assert in_folders("2/a.npy", "0/b.npy", labels="folders") == {"0/b.npy": 0, "2/a.npy": 2}
