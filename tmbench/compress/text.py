"""What compression saved and cost, in words and tables."""

from collections import Counter

from tmbench.compress.fidelity import Fidelity
from tmbench.compress.trials import OnTarget, Trial, Width
from tmbench.report.plain_text import fact, paragraphs, prose, table
from tmbench.results.words import ABSENT, number, plural, share, signed, size

_NO_EVIDENCE = (
    "The input was random, so these errors are no evidence of accuracy. "
    "Give real samples with --input."
)


def one_width(trial: Trial, output: str) -> str:
    (width,) = trial.widths
    changed = [outcome for outcome in width.weights if outcome.left_because is None]
    left = Counter(outcome.left_because for outcome in width.weights if outcome.left_because)
    reasons = (
        f"{plural(n, 'tensor')}, because {'it' if n == 1 else 'each'} {why}"
        for why, n in left.items()
    )
    left_alone = fact("Unchanged", "; ".join(reasons))
    if not changed:
        why = "no tensor of weights would shrink"
        if not width.weights:
            why = "the model has no convolution or fully connected weights"
        gain = f"Nothing is gained at {plural(width.bits, 'bit')}: {why}."
        return paragraphs(prose(f"{gain} {output} is an unchanged copy."), left_alone)
    saved = trial.size - width.size
    lines = fact("Wrote", f"{output}, with {width.bits}-bit weights in the DECODE format")
    lines += fact(
        "Size",
        f"{number(trial.size)} -> {size(width.size)}: "
        f"{number(saved)} saved ({share(saved, trial.size)})",
    )
    lines += fact(
        "Weights",
        f"{len(changed)} of {plural(len(width.weights), 'tensor')} compressed, "
        f"{number(sum(outcome.bytes for outcome in changed))} -> "
        f"{size(sum(outcome.compressed_bytes or 0 for outcome in changed))}",
    )
    lines += left_alone
    lines += fact(
        "RAM",
        f"TFLM unpacks a whole tensor at once, which takes up to {size(width.tflm_buffer)} here. "
        "Use --sweep to measure flash, RAM and ticks on a target.",
    )
    return paragraphs(lines, _fidelity(width.fidelity) + _notes(trial))


def _fidelity(found: Fidelity) -> list[str]:
    if found.unmeasured:
        return fact("Output error", f"not measured: {found.unmeasured}")
    over = plural(found.samples or 0, "sample")
    errors = f"at most {found.max_error:.4g}, with an RMS of {found.rms_error:.4g}"
    lines = fact("Output error", f"{errors}, compared with the original on {over}")
    if found.top1_agreement is not None:
        same = f"{found.top1_agreement:.1%}"
        lines += fact("Top-1", f"The top class is the original's for {same} of the samples.")
    if found.accuracy is not None:
        lines += fact("Accuracy", f"{found.original_accuracy:.1%} -> {found.accuracy:.1%}")
    return lines


def _notes(trial: Trial) -> list[str]:
    measured = any(not width.fidelity.unmeasured for width in trial.widths)
    notes = [*trial.notes, *[_NO_EVIDENCE] * (trial.random_input and measured)]
    return [line for note in notes for line in fact("Note", note)]


def sweep(trial: Trial) -> str:
    base, first = trial.on_target, trial.widths[0].fidelity
    assert base
    header = [
        ">Bits",
        ">File",
        ">Flash",
        ">+RAM",
        ">TFLM buffer",
        ">+Ticks",
        ">RMS error",
        ">Top-1",
    ]
    rows = [["none", number(trial.size), number(base.flash), *[ABSENT] * 5]]
    rows += (_row(width, base) for width in trial.widths)
    if first.accuracy is not None:
        header.append(">Accuracy")
        scores = [first.original_accuracy, *(width.fidelity.accuracy for width in trial.widths)]
        rows = [[*row, share(score, 1)] for row, score in zip(rows, scores, strict=True)]

    setting = ", ".join(filter(None, (f"{trial.runtime} runtime", trial.simulator)))
    legend = fact("Uncompressed", f"{size(base.ram)} of RAM, {number(base.ticks)} {trial.unit}")
    legend += fact(
        "+RAM, +Ticks", f"What compression adds to those figures, in bytes and in {trial.unit}."
    )
    legend += fact("TFLM buffer", "The RAM that TFLM would need to unpack the largest tensor.")
    if first.unmeasured:
        legend += _fidelity(first)
    else:
        over = plural(first.samples or 0, "sample")
        legend += fact("RMS error", f"How far the outputs are from the original's, on {over}.")
        legend += fact("Top-1", "How often the top class is the same as the original's.")
    if useless := [str(width.bits) for width in trial.widths if not width.tflm_buffer]:
        legend += fact("Note", f"Nothing is gained at {', '.join(useless)} bits.")
    if any(w.on_target and w.on_target.verified == "unchecked" for w in trial.widths):
        legend += fact(
            "Note", "The outputs on the target were not checked, because TFLM gave none."
        )
    if trial.runtime == "builtin":
        legend += fact(
            "Note",
            "Flash, RAM and ticks are for the code from `tmbench export`. TFLM usually needs more, "
            "and `tmbench run --runtime tflm` measures it.",
        )
    failures = [line for failure in trial.failures for line in prose(failure, "FAILED: ")]
    return paragraphs(
        prose(f"Compression on {trial.target} ({setting})"),
        table(header, rows),
        legend + _notes(trial),
        failures,
    )


def _row(width: Width, base: OnTarget) -> list[str]:
    def extra(new: int | None, old: int | None) -> str:
        return signed(None if new is None or old is None else new - old)

    run, found = width.on_target, width.fidelity
    assert run
    return [
        str(width.bits),
        number(width.size),
        number(run.flash),
        extra(run.ram, base.ram),
        number(width.tflm_buffer),
        extra(run.ticks, base.ticks),
        ABSENT if found.rms_error is None else f"{found.rms_error:.3g}",
        share(found.top1_agreement, 1),
    ]
