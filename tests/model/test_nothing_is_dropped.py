"""Every sample, array and folder that is given is used, or else named."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.model.test_inputs import loaded, passing
from tests.model.test_recordings import FLAT, samples, write
from tests.support import needs
from tests.support.graphs import graph, op, tensor
from tmbench.base.errors import InputError
from tmbench.model.reader import read_model

PAIR = graph(
    op("SUB", [tensor([1], "float32", name=name) for name in "ab"], [tensor([1], "float32")])
)


def save(name, values=(0.0, 0, 0, 0)):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    np.save(name, np.array(values, np.float32))


@pytest.mark.parametrize("name", ["iris.csv", "iris.txt", "iris.dat", "iris.data", "iris"])
def test_text_of_the_inputs_size_is_read_as_text(name):
    assert loaded(FLAT, write(name, "5.5,3.5,1.5,0.5\n")) == [[[5.5, 3.5, 1.5, 0.5]]]


def test_text_is_not_taken_for_raw_bytes():
    with pytest.raises(InputError, match="numbers as text"):
        loaded(FLAT, write("iris.bin", "5.5,3.5,1.5,0.5\n"))
    Path("wide").write_bytes("1,2,3,4".encode("utf-16"))
    with pytest.raises(InputError, match="not UTF-8"):
        loaded(FLAT, "wide")
    assert loaded(passing([1, 4]), write("grey.bin", "AB12")) == [[[65, 66, 49, 50]]]
    Path("sample.in").write_bytes(bytes([1, 2, 255, 0]))
    assert loaded(passing([1, 4]), "sample.in") == [[[1, 2, -1, 0]]]


def test_links_are_followed_and_keep_their_names():
    for name in ("data/0/deep/er/a.npy", "elsewhere/3/a.npy", "elsewhere/3/b.npy"):
        save(name)
    Path("data/2").symlink_to("../elsewhere/3")
    assert samples(FLAT, "data", labels="folders").labels == (0, 2, 2)
    assert samples(FLAT, "data/2", labels="folders").labels == (2, 2)


@pytest.mark.parametrize(
    ("target", "words"),
    [("..", "folder that holds it"), ("../..", "holds it"), ("gone", "no file"), ("x", "no file")],
)
def test_a_link_that_loops_or_leads_nowhere_is_refused(target, words):
    save("data/0/a.npy")
    Path("data/0/x").symlink_to(target)
    with pytest.raises(InputError, match=f"data/0/x is a link .*{words}"):
        loaded(FLAT, "data")


def test_other_files_in_a_folder_are_used_named_or_refused():
    save("data/a.npy")
    save("data/.old/b.npy")
    Path("data/empty").mkdir()
    write("data/b.csv", "1,2,3,4\n")
    write("data/notes.txt", "Recorded on 3 days.\n")
    write("data/.DS_Store", "\0")
    found = samples(FLAT, "data")
    assert found.names == ("a.npy", "b.csv")
    assert found.notes[0] == "Skipped, as not samples: .old, empty, notes.txt."
    Path("data/c.cbor").write_bytes(b"\xa3\x01\0")
    with pytest.raises(InputError, match=r"c\.cbor may be a sample"):
        loaded(FLAT, "data")


def test_every_array_of_an_archive_is_used():
    np.savez("extra.npz", a=[1.0], b=[2.0], c=[3.0])
    with pytest.raises(InputError, match=r"No input takes 'c' in extra\.npz"):
        loaded(PAIR, "extra.npz")
    np.savez("both.npz", a=[1.0], b=[2.0])
    assert loaded(PAIR, "a=both.npz", "b=both.npz") == [[[1], [2]]]
    np.savez("set.npz", x_test=np.zeros((2, 4)), y_test=[3, 1])
    assert samples(FLAT, "set.npz", labels="set.npz").labels == (3, 1)
    np.savez("keyed.npz", files=["x.npy[1]", "x.npy[0]"], labels=[3, 1])
    save("x.npy", np.zeros((2, 4)))
    with pytest.raises(InputError, match="'files' may name the samples"):
        samples(FLAT, "x.npy", labels="keyed.npz")


def test_labels_of_samples_that_were_not_given_are_named():
    save("data/a.npy")
    found = samples(FLAT, "data", labels=write("l.csv", "file,label\nb.npy,2\na.npy,1\n"))
    assert found.notes == ("l.csv has labels for samples that were not given: b.npy.",)


def test_a_file_of_several_pictures_is_refused():
    first, second = (Image.new("L", (1, 1), shade) for shade in (0, 9))
    first.save("film.tif", save_all=True, append_images=[second])
    with pytest.raises(InputError, match="several pictures"):
        loaded(passing([1, 1, 1, 1]), "film.tif")


def test_the_samples_of_several_inputs_pair_by_name():
    for number in (1, 2):
        save(f"a/s{number}.npy", [number])
        write(f"b/s{number}.csv", f"{10 * number}\n")
        save(f"left/left_{number}.npy", [number])
        save(f"right/right_{number}.npy", [10 * number])
        save(f"other/s{number + 1}.npy", [0])
    expected = [[[1], [10]], [[2], [20]]]
    assert loaded(PAIR, "a", "b") == loaded(PAIR, "left", "right") == expected
    assert loaded(PAIR, "a=a", "b=b/s2.csv", "b=b/s1.csv") == expected
    with pytest.raises(InputError, match=r"a/s1\.npy has no sample of the same name for .* 'b'"):
        loaded(PAIR, "a", "other")
    save("stack.npy", [10, 20])
    assert loaded(PAIR, "a", "stack.npy") == expected


@pytest.mark.parametrize(
    ("container", "subtype"), [("WAVEX", "PCM_16"), ("WAV", "FLOAT"), ("RF64", "DOUBLE")]
)
def test_wav_in_other_encodings(container, subtype):
    import soundfile

    soundfile.write("a.wav", [0, 0.5, -1, 1], 16000, subtype, format=container)
    assert loaded(passing([1, 4], "int16"), "a.wav") == [[[0, 16384, -32768, 32767]]]


def test_a_real_csv_file_and_real_wav_files_in_other_encodings():
    folder = needs.shared("faults/0.2.0")
    floats, pcm = (read_model(folder / f"{name}.tflite").graph for name in ("f4", "pcm"))
    assert loaded(floats, folder / "iris.csv") == [[pytest.approx([5.1, 3.5, 1.4, 0.2])]]
    stored = np.frombuffer((folder / "e16.wav").read_bytes()[-320:], "<i2")
    assert loaded(pcm, folder / "e16.wav") == [[stored.tolist()]]
    stored = np.frombuffer((folder / "f32.wav").read_bytes()[-640:], "<f4")
    assert loaded(pcm, folder / "f32.wav") == [[pytest.approx(stored * 32768, abs=1)]]
