"""Converting a model, and running one in LiteRT or TFLM without the converter's own check."""

from tests.support.models import save
from tmbench.check.reference import run_reference
from tmbench.loading import convert as convert_file
from tmbench.model.graph import Graph
from tmbench.model.reader import read_model
from tmbench.model.samples.outputs import as_array
from tmbench.options.converting import ConvertOptions


def convert(model, **options):
    """Converts a file or a Graph, and writes the result to out.tflite."""
    path = save(model) if isinstance(model, Graph) else model
    return convert_file(path, "out.tflite", ConvertOptions(**options))


def in_litert(path, *inputs):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    def run(resolver):
        interpreter = Interpreter(str(path), experimental_op_resolver_type=resolver)
        interpreter.allocate_tensors()
        for detail, values in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(detail["index"], values)
        interpreter.invoke()
        return [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]

    try:
        return run(OpResolverType.BUILTIN_REF)
    except (RuntimeError, ValueError):  # it lacks int8 TILE
        return run(OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def in_tflm(path, *inputs):
    model = read_model(path)
    answer = run_reference(model, [[values.tobytes() for values in inputs]])
    assert (answer.unavailable, answer.wrong) == (None, None)
    return list(map(as_array, model.graph.outputs, answer.outputs[0]))
