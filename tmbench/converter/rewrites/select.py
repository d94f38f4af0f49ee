"""Replaces SELECT by SELECT_V2, and either one on int32 or bool by arithmetic."""

from tmbench.converter.net import Change, EachOperator, Replacement, ints
from tmbench.model.editing import LinkedOperator


@EachOperator
def rewrite(op: LinkedOperator, new: Replacement) -> Change | None:
    tflm_lacks_type = op.name == "SELECT_V2" and op.output.type in ("int32", "bool")
    if op.name != "SELECT" and not tflm_lacks_type:
        return None
    condition, yes, no, output = op.input(0), op.input(1), op.input(2), op.output
    if op.name == "SELECT" and len(condition.shape) == 1 < len(output.shape):  # it picks rows
        rows = (condition.size, *[1] * (len(output.shape) - 1))
        condition = new.step("RESHAPE", [condition, ints(rows)], condition, shape=rows)
    if output.type not in ("int32", "bool"):
        new.add("SELECT_V2", [condition, yes, no], [output])
        return Change("Replaced SELECT by SELECT_V2")
    if output.type == "bool":
        times, plus = "LOGICAL_AND", "LOGICAL_OR"
        opposite = new.step("LOGICAL_NOT", [condition], condition)
    else:
        times, plus = "MUL", "ADD"
        condition = new.step("CAST", [condition], condition, type="int32")
        opposite = new.step("SUB", [ints(1), condition], condition)
    terms = [new.combine(times, condition, yes), new.combine(times, opposite, no)]
    new.add(plus, terms, [output])
    return Change(f"Replaced {output.type} {op.name} by {times} and {plus}")
