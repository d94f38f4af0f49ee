"""Finds the `convert` command that mends a model which is refused or which TFLM gets wrong."""

from functools import lru_cache

from tmbench.base.commands import command_line
from tmbench.base.errors import InputError
from tmbench.base.model_paths import model_stem
from tmbench.check.defects import wrong_answer
from tmbench.compiler.refusal import Remedy
from tmbench.converter.convert import attempt
from tmbench.converter.mending import require_runnable
from tmbench.converter.net import CannotMend
from tmbench.model.graph import Model
from tmbench.model.reader import parse_model
from tmbench.options.converting import ConvertOptions

# In a model's inputs and outputs. Trying a remedy on more would take gigabytes, only for a hint.
_MOST_VALUES = 4 << 20


def remedy_for(model: Model, *, tflm_refuses: bool = False) -> Remedy | None:
    """Returns None if the model needs no mending, is too large to try, or cannot be mended.

    `tflm_refuses` says that TFLM refused the model, although the built-in runtime may take it.
    """
    if not tflm_refuses and _runs_correctly(model):
        return None
    return _tried(model.content, model.path)


@lru_cache(maxsize=4)  # one command can meet the same model on many targets
def _tried(content: bytes, path: str) -> Remedy | None:
    """Does all that `tmbench convert` does, its check included, except write the file."""
    model = parse_model(content, path)
    signatures = model.graph.signatures
    key = None
    if len(signatures) > 1:  # TFLM runs the first subgraph
        key = min(signatures, key=lambda signature: signature.subgraph).key
    output = f"{model_stem(path)}_tflm.tflite"
    try:
        conversion, result = attempt(model, output, ConvertOptions(signature=key), _MOST_VALUES)
    except InputError:
        return None
    if conversion.failures or not conversion.changes or wrong_answer(result):
        return None
    source, output = (f"./{name}" if name.startswith("-") else name for name in (path, output))
    options = [] if key is None else [f"--signature={key}"]
    return Remedy("convert", command_line(["tmbench", "convert", source, "-o", output, *options]))


def _runs_correctly(model: Model) -> bool:
    try:
        require_runnable(model)
    except CannotMend:
        return False
    return wrong_answer(model) is None
