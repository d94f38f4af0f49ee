"""The helpers that assembly is written with. test_engines.py runs the kernels themselves."""

import pytest

from tmbench.compiler.engines.assembly.code import Frame, function, when


def test_a_piece_with_a_label_can_be_used_twice():
    loop = "again:", "bnez a0, <-again"
    code = function(["a0"], [], ["j ->end", loop, when(False, "nop"), (loop for _ in "1"), "end:"])
    lines = [line.split("/*")[0].strip() for line in code.lines]
    assert lines == ["j 3f", "2:", "bnez a0, 2b", "2:", "bnez a0, 2b", "3:"]


def test_a_branch_to_a_label_that_is_not_there_fails():
    """The assembler might find that number in another function."""
    with pytest.raises(KeyError, match="nowhere"):
        list(function(["r0"], [], "b ->nowhere").lines)


def test_slots_follow_one_another():
    frame = Frame(biases=4, output=1)
    assert (frame.offset("biases", 2), frame.offset("output"), frame.size) == (8, 16, 20)
