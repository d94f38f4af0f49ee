"""Chooses the registrations that a model needs from those that the user's TFLM offers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from tmbench.compiler.refusal import Located, Refusal
from tmbench.model.graph import Graph, Operator, Subgraph
from tmbench.runtimes.tflm.archive import Member
from tmbench.runtimes.tflm.inspection import REFERENCE, TflmBuild, kernel_set
from tmbench.runtimes.tflm.registrations import narrow_ending

CUSTOM_HOOK = "tmbench_custom_op"

Key = tuple[str, bool]  # an operator's name, and whether it is custom

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_METHOD = re.compile(r"TfLiteStatus\s+(Add\w+)\s*\(([^{;]*)\)\s*\{([^}]*)\}")
_BUILTIN = re.compile(r"AddBuiltin\(\s*(?:tflite::)?BuiltinOperator_(\w+)")
_CUSTOM = re.compile(r'AddCustom\(\s*"([^"]+)"')
_FUNCTION = re.compile(r"\b(?:tflite::)?((?:\w+::)*)(Register_\w+)\s*\(")
_NPU_OPERATOR = "ethos-u"


@dataclass(frozen=True)
class Method:
    """An Add method of MicroMutableOpResolver."""

    name: str
    function: str  # the registration that it uses by default
    namespace: str  # of that function, inside tflite::
    takes_registration: bool


@dataclass(frozen=True)
class Registration:
    operator: str
    method: str | None  # None where the user's sources provide the operator
    variant: str | None = None  # a registration function to use instead of the default
    kernel: Member | None = None


def read_methods(header: str) -> dict[Key, Method]:
    """Reads the user's own header, since versions and vendors differ in what they register."""
    methods = {}
    for name, parameters, body in _METHOD.findall(_COMMENT.sub("", header)):
        builtin, custom = _BUILTIN.search(body), _CUSTOM.search(body)
        function = _FUNCTION.search(parameters + body)
        if function and (found := builtin or custom):
            method = Method(name, function[2], function[1], bool(parameters.strip()))
            methods[found[1], not builtin] = method
    return methods


def choose_registrations(
    graph: Graph, methods: Mapping[Key, Method], library: TflmBuild, *, user_operators: bool
) -> dict[Key, Registration]:
    """Picks a registration for each operator. One error names all the operators that TFLM lacks."""
    uses: dict[Key, list[tuple[int, int]]] = {}
    for number, subgraph in enumerate(graph.subgraphs):
        for index, operator in enumerate(subgraph.operators):
            uses.setdefault((operator.name, operator.custom), []).append((number, index))

    chosen, missing = {}, []
    for key, nodes in sorted(uses.items()):
        name, custom = key
        method = methods.get(key)
        kernel = library.kernel(method.function) if method else None
        if method and kernel:
            endings = {
                narrow_ending(graph.subgraphs[number], graph.subgraphs[number].operators[index])
                for number, index in nodes
            }
            chosen[key] = _narrowest(name, method, kernel, endings, library)
        elif custom and user_operators:
            chosen[key] = Registration(name, None)
        else:
            reason, remedy = _why_missing(key, method)
            missing += [Located(number, index, name, reason, remedy) for number, index in nodes]
    if missing:
        raise Refusal(missing, str(library.path))
    return chosen


def layer_kernel(subgraph: Subgraph, operator: Operator, registration: Registration) -> str:
    if registration.kernel is None:
        return "custom"
    # Vendors' kernels are for integers, and hand floats to the reference code.
    result = subgraph.tensors[operator.outputs[0]].type if operator.outputs else None
    name = kernel_set(registration.kernel)
    return REFERENCE if name == "cmsis_nn" and result not in ("int8", "int16") else name


def _narrowest(
    operator: str, method: Method, general: Member, endings: set[str | None], library: TflmBuild
) -> Registration:
    """Picks a registration for one type only, such as _INT8, if all the operator's nodes agree."""
    ending = next(iter(endings)) if len(endings) == 1 and method.takes_registration else None
    function = f"{method.function}_{ending}"
    if ending and (narrow := library.kernel(function)):
        return Registration(operator, method.name, method.namespace + function, narrow)
    return Registration(operator, method.name, None, general)


def _why_missing(key: Key, method: Method | None) -> tuple[str, str]:
    """Returns the reason and the remedy."""
    name, custom = key
    if method:
        return f"the library was built without {method.function}", "Add that kernel to its build."
    if name == _NPU_OPERATOR:
        return "it runs on an Ethos-U, which tmbench does not drive", "Use the model before Vela."
    if custom:
        remedy = f"Give a source that defines {CUSTOM_HOOK} with --tflm-source."
        return "it is a custom operator", remedy
    return "this version of TFLM has no such operator", "Convert the model without it."
