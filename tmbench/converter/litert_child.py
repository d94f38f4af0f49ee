"""The process that holds LiteRT and its quantiser, with limited memory. litert.py runs it.

It reads one request and writes one answer, both in MessagePack.
"""

import os
import sys
from typing import Any

import numpy as np
from msgspec import msgpack

_MOST_MEMORY = 8 << 30


def _interpreter(content: bytes, resolver: str, **options: Any) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    return Interpreter(
        model_content=content, experimental_op_resolver_type=OpResolverType[resolver], **options
    )


def _outputs(case: dict[str, Any], resolver: str) -> list[list[tuple[list[int], bytes]]]:
    interpreter = _interpreter(case["content"], resolver)
    inner, subgraph = interpreter._interpreter, case["subgraph"]  # the only way to other subgraphs
    for index, _, shape in case["inputs"]:
        inner.ResizeInputTensor(index, np.array(shape, np.int32), False, subgraph)
    inner.AllocateTensors(subgraph)
    answers = []
    for sample in case["samples"]:
        if case["reset"]:
            interpreter.reset_all_variables()
        for (index, dtype, shape), data in zip(case["inputs"], sample, strict=True):
            inner.SetTensor(index, np.frombuffer(data, dtype).reshape(shape), subgraph)
        inner.Invoke(subgraph)
        outputs = [np.asarray(inner.GetTensor(index, subgraph)) for index in case["outputs"]]
        answers.append([(list(values.shape), values.tobytes()) for values in outputs])
    return answers


def _run(cases: list[dict[str, Any]]) -> dict[str, Any]:
    """Runs all cases with the same kernels.

    The reference kernels are tried first, because they round as TFLM does, but they lack a few
    types.
    """
    for resolver in ("BUILTIN_REF", "BUILTIN_WITHOUT_DEFAULT_DELEGATES"):
        answers = []
        try:
            for case in cases:
                answers.append(_outputs(case, resolver))
            return {"answers": answers}
        except (RuntimeError, ValueError, MemoryError) as error:
            refusal = {"answers": answers, "error": str(error)}
    return refusal


def _ranges(case: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Finds the least and the greatest value of each tensor.

    The quantiser's own calibration keeps a moving average, which depends on the samples' order and
    clips the earlier ones.
    """
    interpreter = _interpreter(
        case["content"], "BUILTIN_WITHOUT_DEFAULT_DELEGATES", experimental_preserve_all_tensors=True
    )
    interpreter.allocate_tensors()
    ranges: dict[str, dict[str, Any]] = {}
    for sample in case["samples"]:
        for (index, dtype, shape), data in zip(case["inputs"], sample, strict=True):
            interpreter.set_tensor(index, np.frombuffer(data, dtype).reshape(shape))
        interpreter.invoke()
        for index, name in case["activations"]:
            values = interpreter.get_tensor(index)
            if not np.isfinite(values).all():
                raise ValueError(f"the samples give NaN or infinity in {name!r}")
            low, high = values.min(keepdims=True), values.max(keepdims=True)
            seen = ranges.setdefault(name, {"min": low, "max": high})
            seen["min"], seen["max"] = np.minimum(seen["min"], low), np.maximum(seen["max"], high)
    return ranges


def _quantize(case: dict[str, Any]) -> dict[str, Any]:
    from ai_edge_quantizer import Quantizer, qtyping, recipe

    quantizer = Quantizer(bytearray(case["content"]), recipe.static_wi8_ai8())
    for name in case["one_scale"]:
        quantizer.add_static_config(
            ".*", qtyping.TFLOperationName[name], 8, 8, qtyping.QuantGranularity.TENSORWISE
        )
    for name in set(case["keep_float"]) & set(qtyping.TFLOperationName.__members__):
        quantizer.update_quantization_recipe(
            ".*", qtyping.TFLOperationName[name], algorithm_key="no_quantize"
        )
    result = quantizer.quantize(_ranges(case), enable_progress_report=False)
    return {"content": bytes(result.quantized_model)}


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # both libraries print
    if sys.platform == "linux":
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_AS)
        limit = _MOST_MEMORY if most == resource.RLIM_INFINITY else min(most, _MOST_MEMORY)
        resource.setrlimit(resource.RLIMIT_AS, (limit, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    task, request = msgpack.decode(sys.stdin.buffer.read())
    try:
        answer = _run(request) if task == "run" else _quantize(request)
    except Exception as error:  # the libraries raise many kinds
        answer = {"error": str(error) or type(error).__name__}
    answers.write(msgpack.encode(answer))
    answers.close()


if __name__ == "__main__":
    main()
