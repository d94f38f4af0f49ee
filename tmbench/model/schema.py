"""What the reader and the writer know of the .tflite schema, mostly from the tflite package."""

import functools
import importlib.machinery
import importlib.util
import re
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace
from typing import Any

IDENTIFIER = b"TFL3"
VERSION = 3
LAST_OLD_OPCODE = 127  # later codes do not fit the deprecated one-byte field


def _generated(name: str) -> ModuleType:
    """Loads one module of the tflite package. Importing the package would load all 190."""
    package = importlib.util.find_spec("tflite")
    assert package is not None
    spec = importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _names(enumeration: str) -> dict[int, str]:
    members = vars(getattr(_generated(enumeration), enumeration))
    return {code: name for name, code in members.items() if not name.startswith("_")}


def _slots(fields: str) -> SimpleNamespace:
    return SimpleNamespace(**{name: slot for slot, name in enumerate(fields.split())})


# The additions are newer than the tflite package.
OPERATOR_NAMES = _names("BuiltinOperator") | {209: "STABLEHLO_CASE"}
TYPE_NAMES = _names("TensorType") | {
    19: "INT2",
    20: "UINT4",
    21: "FLOAT8_E4M3FN",
    22: "FLOAT8_E5M2",
}
OPTIONS_NAMES = {code: name for code, name in _names("BuiltinOptions").items() if code}

MODEL = _slots("version opcodes subgraphs description buffers metadata_buffer metadata signatures")
OPCODE = _slots("deprecated_code custom_code version code")
SUBGRAPH = _slots("tensors inputs outputs operators name")
TENSOR = _slots(
    "shape type buffer name quantization is_variable sparsity shape_signature has_rank variants "
    "external_buffer"
)
QUANTIZATION = _slots("min max scales zero_points details_type details axis")
SPARSITY = _slots("order blocked levels")
SPARSE_LEVEL = _slots("format size segments_type segments indices_type indices")
OPERATOR = _slots(
    "opcode inputs outputs options_type options custom_options custom_format mutating "
    "intermediates custom_offset custom_size second_options_type second_options"
)
# Of the options in the second union, only a composite's subgraph is read and written.
COMPOSITE = _slots("name subgraph attributes")
COMPOSITE_OPTIONS = 21
BUFFER = _slots("data offset size")
METADATA = _slots("name buffer")
SIGNATURE = _slots("inputs outputs key tag subgraph")
TENSOR_MAP = _slots("name tensor")

# Operators whose options table is not named after them.
_SHARED_OPTIONS = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), "Pool2DOptions"),
    **dict.fromkeys(("MAXIMUM", "MINIMUM"), "MaximumMinimumOptions"),
    **dict.fromkeys(
        ("MEAN", "SUM", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"),
        "ReducerOptions",
    ),
    "L2_NORMALIZATION": "L2NormOptions",
}
_OPTIONS_BY_LOWER_CASE = {name.lower(): name for name in OPTIONS_NAMES.values()}

_ENUMERATIONS = {
    "padding": _names("Padding"),
    "fused_activation_function": _names("ActivationFunctionType"),
    "weights_format": _names("FullyConnectedOptionsWeightsFormat"),
    "kernel_type": _names("LSTMKernelType"),
    "mode": _names("MirrorPadMode"),
    **dict.fromkeys(
        (
            *("quantized_bias_type", "in_data_type", "out_data_type", "output_type", "out_type"),
            *("idx_out_type", "key_dtype", "value_dtype"),
        ),
        TYPE_NAMES,
    ),
}
_STRUCT_CODES = {
    "Bool": "?",
    "Int8": "b",
    "Int32": "i",
    "Uint32": "I",
    "Int64": "q",
    "Float32": "f",
}


@dataclass(frozen=True)
class Field:
    """A field of an options table."""

    name: str
    slot: int
    kind: str  # "number", "vector" or "text"
    code: str  # for `struct`
    default: Any
    enumeration: dict[int, str] | None


def options_type_of(operator_name: str) -> str | None:
    guess = operator_name.replace("_", "").lower() + "options"
    return _SHARED_OPTIONS.get(operator_name) or _OPTIONS_BY_LOWER_CASE.get(guess)


class _Spy:
    """A fake builder, which records the slot and default that a generated `Add` function uses."""

    def __getattr__(self, method: str) -> Any:
        return lambda slot, _, default: setattr(self, "seen", (method, slot, default))


@functools.cache
def option_fields(options_type: str) -> tuple[Field, ...]:
    fields, module = [], _generated(options_type)
    for member in vars(getattr(module, options_type)):
        add = getattr(module, f"{options_type}Add{member}", None)
        if add is None:
            continue
        spy = _Spy()
        add(spy, 0)
        method, slot, default = spy.seen
        name = re.sub(r"(?<=.)(?=[A-Z])", "_", member).lower()
        if code := _STRUCT_CODES.get(method.removeprefix("Prepend").removesuffix("Slot")):
            default = bool(default) if code == "?" else default
            fields.append(Field(name, slot, "number", code, default, _ENUMERATIONS.get(name)))
        elif hasattr(module, f"{options_type}Start{member}Vector"):
            fields.append(
                Field(name, slot, "vector", "f" if name == "boundaries" else "i", (), None)
            )
        else:
            fields.append(Field(name, slot, "text", "", "", None))
    return tuple(fields)
