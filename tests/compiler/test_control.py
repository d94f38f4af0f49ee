"""IF, WHILE, CALL_ONCE and resource variables, against the wheel."""

import numpy as np
import pytest

from tests.support.graphs import constant, graph, op, subgraph, tensor
from tests.support.rig import Case, check
from tmbench.compiler.code import Loop
from tmbench.compiler.program import compile_graph
from tmbench.compiler.refusal import Refusal


def floats(count=5):
    return tensor([count], "float32")


def binary(name, type="float32", shape=(5,)):
    a, b, out = (tensor(shape, type) for _ in range(3))
    return subgraph(op(name, [a, b], [out]))


def if_case(rng):
    size = int(rng.integers(1, 40))
    flag, a, b, chosen, out = tensor([1], "bool"), *(floats(size) for _ in range(4))
    model = graph(
        op("IF", [flag, a, b], [chosen], then_subgraph_index=1, else_subgraph_index=2),
        op("SUB", [chosen, a], [out]),  # `a` must outlive the branch, which could work in place
        subgraphs=[binary("ADD", shape=[size]), binary("MUL", shape=[size])],
    )
    return Case(model, [[[n % 2], rng.normal(size=size), rng.normal(size=size)] for n in range(3)])


def counting_loop(body, like, inputs):
    """WHILE (count < limit), where `body(inputs)` gives the operators and results of a round."""

    def arguments():
        return [tensor([1], "int32"), tensor([1], "int32"), *(make() for make in like)]

    tested, more = arguments(), tensor([1], "bool")
    condition = subgraph(op("LESS", tested[:2], [more]), inputs=tested)
    carried, following = arguments(), tensor([1], "int32")
    operators, results = body(carried[2:])
    round_ = subgraph(
        op("ADD", [carried[0], constant([1], "int32")], [following]),
        *operators,
        inputs=carried,
        outputs=[following, carried[1], *results],
    )
    outputs = arguments()
    loop = op(
        "WHILE",
        [constant([0], "int32"), *inputs],
        outputs,
        cond_subgraph_index=1,
        body_subgraph_index=2,
    )
    return loop, outputs, [condition, round_]


def fibonacci_case(rng):
    """Results take each other's places, and a constant passes through."""
    size = int(rng.integers(1, 40))

    def body(values):
        a, b, weight = values
        scaled, total = floats(size), floats(size)
        return [op("MUL", [a, weight], [scaled]), op("ADD", [scaled, b], [total])], [
            b,
            total,
            weight,
        ]

    limit, a, b = tensor([1], "int32"), floats(size), floats(size)
    weight = constant(rng.normal(size=size), "float32")
    loop, outputs, subgraphs = counting_loop(
        body, [lambda: floats(size)] * 3, [limit, a, b, weight]
    )
    model = graph(loop, outputs=outputs, subgraphs=subgraphs)
    return Case(model, [[[n], rng.normal(size=size), rng.normal(size=size)] for n in (0, 1, 6)])


def swap_case(rng):
    def body(values):
        return [], values[::-1]

    limit, a, b = tensor([1], "int32"), floats(), floats()
    loop, outputs, subgraphs = counting_loop(body, [floats] * 2, [limit, a, b])
    model = graph(loop, outputs=outputs, subgraphs=subgraphs)
    return Case(model, [[[n], rng.normal(size=5), rng.normal(size=5)] for n in (1, 2, 3)])


def filling_case(rng):
    """Each round writes one row of a table in place, and a long tensor only passes through."""

    def table():
        return tensor([6, 50], "float32")

    def body(values):
        rows, at, row = values
        following, filled = tensor([2], "int32"), table()
        return [
            op("DYNAMIC_UPDATE_SLICE", [rows, row, at], [filled]),
            op("ADD", [at, constant([1, 0], "int32")], [following]),
        ], [filled, following, row]

    like = [table, lambda: tensor([2], "int32"), lambda: tensor([1, 50], "float32")]
    inputs = [tensor([1], "int32"), *(make() for make in like)]
    loop, outputs, subgraphs = counting_loop(body, like, inputs)
    samples = [[[n], rng.normal(size=(6, 50)), [1, 0], rng.normal(size=(1, 50))] for n in (0, 4)]
    return Case(graph(loop, outputs=outputs, subgraphs=subgraphs), samples)


def test_a_loop_copies_neither_what_passes_through_nor_what_it_updates_in_place():
    program = compile_graph(filling_case(np.random.default_rng(0)).graph)
    (loop,) = (statement for statement in program.statements if isinstance(statement, Loop))
    kernels = [run.kernel for step in loop.body for run in step.runs]
    assert "update_at" in kernels and "copy" not in kernels


def handle(name="total"):
    resource = tensor([], "resource")
    return resource, op("VAR_HANDLE", [], [resource], container="", shared_name=name)


def accumulator(type, initial=None, late_init=False):
    """Adds its input to a variable, and gives the variable's value before and after."""
    scale = {"int8": 0.1, "int16": 0.01}.get(type)

    def like():
        return tensor([6], type, scale, -7 if type == "int8" else 0)

    variable, declare = handle()
    before, after = like(), like()
    operators = [
        declare,
        op("READ_VARIABLE", [variable], [before]),
        op("ADD", [before, like()], [after]),
        op("ASSIGN_VARIABLE", [variable, after], []),
    ]
    subgraphs = []
    if initial is not None:
        inner, declare_inner = handle()
        first = constant(initial, type, scale, -7 if type == "int8" else 0)
        subgraphs = [subgraph(declare_inner, op("ASSIGN_VARIABLE", [inner, first], []), outputs=[])]
        operators.insert(4 if late_init else 0, op("CALL_ONCE", [], [], init_subgraph_index=1))
    return graph(*operators, outputs=[before, after], subgraphs=subgraphs)


@pytest.mark.parametrize("target", ["x86", "cortex_m_qemu:cortex-m0plus"])
def test_control_flow_and_variables(target):
    rng = np.random.default_rng(1)
    cases = [
        make(rng) for make in (if_case, fibonacci_case, swap_case, filling_case) for _ in range(2)
    ]
    for type in ("int8", "int16", "float32"):
        initial = rng.integers(-50, 50, 6)
        cases += [Case(accumulator(type, *how)) for how in ([], [initial], [initial, True])]
    check(cases, target)


def test_a_subgraph_that_calls_itself_is_refused():
    inner = subgraph(op("CALL_ONCE", [], [], init_subgraph_index=1))
    model = graph(op("CALL_ONCE", [], [], init_subgraph_index=1), subgraphs=[inner])
    with pytest.raises(Refusal, match="node 0 of subgraph 1: subgraph 1 calls itself"):
        compile_graph(model)


def test_a_loop_whose_tensor_grows_is_refused():
    def body(values):
        longer = floats(10)
        return [op("CONCATENATION", values * 2, [longer], axis=0)], [longer]

    loop, outputs, subgraphs = counting_loop(body, [floats], [tensor([1], "int32"), floats()])
    with pytest.raises(Refusal, match=r"WHILE, node 0.*known only at run time"):
        compile_graph(graph(loop, outputs=outputs, subgraphs=subgraphs))


def test_a_tensor_that_nothing_writes_is_refused():
    ghost, out = tensor([5], "float32", name="ghost"), floats()
    with pytest.raises(Refusal, match="'ghost', which nothing has written"):
        compile_graph(graph(op("ADD", [ghost, ghost], [out]), inputs=[]))
