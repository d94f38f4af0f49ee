"""Which subgraphs an inference can call, and which of those calls the input decides."""

from collections.abc import Collection, Set
from dataclasses import dataclass

from tmbench.model.editing import calls
from tmbench.model.graph import ABSENT, Graph, Operator

Place = tuple[int, int]  # a subgraph, and an operator's index in it

# Their outputs depend on the shape of their input, and not on its values.
_SHAPE_ONLY = {"SHAPE", "RANK", "ZEROS_LIKE"}


@dataclass(frozen=True)
class Decision:
    """An IF or a WHILE whose condition depends on the input, or on the model's state."""

    place: Place
    is_loop: bool
    bodies: tuple[int, ...]  # the subgraphs that it may or may not call


def decisions(graph: Graph) -> list[Decision]:
    found: dict[Place, Decision] = {}

    def varying_outputs(number: int, inputs: Set[int], callers: tuple[int, ...]) -> set[int]:
        """`inputs` and the answer are positions in the subgraph's lists of inputs and outputs."""
        if number in callers:
            return set()
        subgraph, callers = graph.subgraphs[number], (*callers, number)
        varying = {index for position, index in enumerate(subgraph.inputs) if position in inputs}
        varying |= {index for index, tensor in enumerate(subgraph.tensors) if tensor.is_variable}
        for position, operator in enumerate(subgraph.operators):
            given = {at for at, index in enumerate(operator.inputs) if index in varying}
            results = through((number, position), operator, given, callers)
            varying |= {index for at, index in enumerate(operator.outputs) if at in results}
            varying.discard(ABSENT)
        return {position for position, index in enumerate(subgraph.outputs) if index in varying}

    def through(
        place: Place, operator: Operator, given: set[int], callers: tuple[int, ...]
    ) -> set[int]:
        every_output, called = set(range(len(operator.outputs))), calls(operator.options)
        if operator.name == "IF" and called:
            arguments, bodies = {at - 1 for at in given if at}, tuple(called.values())
            results = {at for body in bodies for at in varying_outputs(body, arguments, callers)}
            if 0 not in given:
                return results
            found[place] = Decision(place, False, bodies)
            return every_output
        if operator.name == "WHILE" and called:
            body = called["body_subgraph_index"]
            while not (after_a_round := varying_outputs(body, given, callers)) <= given:
                given = given | after_a_round
            if not varying_outputs(called["cond_subgraph_index"], given, callers):
                return given
            found[place] = Decision(place, True, (body,))
            return every_output
        varies = operator.name == "READ_VARIABLE" or (given and operator.name not in _SHAPE_ONLY)
        return every_output if varies else set()

    if len(graph.subgraphs) > 1:
        varying_outputs(0, set(range(len(graph.main.inputs))), ())
    return list(found.values())


def reached_from(graph: Graph, first: Collection[int]) -> list[int]:
    """Lists these subgraphs, and all those that they can call in an inference."""
    found = list(dict.fromkeys(first))
    for number in found:
        for operator in graph.subgraphs[number].operators:
            if operator.name != "CALL_ONCE":
                found += sorted(set(calls(operator.options).values()).difference(found))
    return found


def never_ran(graph: Graph, subgraphs_run: Set[int]) -> tuple[Place, ...]:
    """The layers that another input could reach, and that none of this run's inputs did."""
    ran = {0, *subgraphs_run}
    skipped = [b for d in decisions(graph) if d.place[0] in ran for b in d.bodies if b not in ran]
    return tuple(
        (number, index)
        for number in sorted(set(reached_from(graph, skipped)) - ran)
        for index in range(len(graph.subgraphs[number].operators))
    )
