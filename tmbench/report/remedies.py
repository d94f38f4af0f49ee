"""What `--find-remedy` found, in words."""

from tmbench.results import Result, words
from tmbench.results.remedies import RemedyKind, TriedRemedy

_WHAT: dict[RemedyKind, str] = {
    "schedule": "another trade between RAM and time",
    "spend_ram": "spare RAM spent on speed",
    "small_code": "smaller and slower code",
    "int8_edges": "int8 inputs and outputs, which your firmware must then give and take",
    "stream": "streaming, if the input is a window that slides (the time is for one step)",
    "quantize": "the model quantised to int8",
    "compress": "compressed weights",
    "shape": "a smaller input, for which the model may need training again",
}


def lines(result: Result) -> list[tuple[str, str]]:
    """Returns each remedy as a sentence and a command."""
    if result.remedies is None:
        return []
    if not result.remedies:
        return [("Nothing that tmbench can change by itself comes nearer to the budget.", "")]
    return [(_sentence(remedy, result), remedy.command) for remedy in result.remedies]


def _sentence(remedy: TriedRemedy, result: Result) -> str:
    gated = {gate.name for gate in result.gates}
    figures = [
        remedy.max_ms and f"up to {words.milliseconds(remedy.max_ms)}",
        "cycles" in gated and f"up to {words.number(remedy.most_cycles)} modelled cycles",
        "ticks" in gated and f"{words.number(remedy.ticks)} {words.unit(result)}",
        remedy.ram and f"{words.size(remedy.ram)} of RAM",
        remedy.flash and f"{words.size(remedy.flash)} of flash",
        remedy.accuracy is not None and f"{remedy.accuracy:.1%} accuracy",
    ]
    what = ", and ".join(_WHAT[kind] for kind in remedy.kinds)
    outcome = "This is enough" if remedy.meets else "Nothing is enough, but this comes nearest"
    outputs = "This CHANGES THE OUTPUTS" if remedy.changes_outputs else "The outputs stay the same"
    gives = ", ".join(str(figure) for figure in figures if figure)
    return f"{outcome}: {what}. {outputs}" + (f". The result: {gives}." if gives else ".")
