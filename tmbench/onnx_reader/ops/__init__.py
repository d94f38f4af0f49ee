"""The ONNX operators that can be translated: the `OPS` of every family in this folder."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache

from tmbench.onnx_reader.node import Translate


@cache
def table() -> Mapping[str, Translate]:
    """Maps each operator's name to its translation.

    Other domains' names are as in `domain.Name`.
    """
    modules = pkgutil.iter_modules(__path__, f"{__name__}.")
    families = (importlib.import_module(module.name) for module in modules)
    return {name: op for family in families for name, op in family.OPS.items()}
