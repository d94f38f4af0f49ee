"""The check of one job: what the harness must log, TFLM's answer, and the verdict."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace as with_fields

from tmbench.base.errors import TmbenchError
from tmbench.check.blame import blame, max_error, of_inference
from tmbench.check.coverage import coverage
from tmbench.check.defects import may_be_excused
from tmbench.check.interpreters import TFLM, Interpreter
from tmbench.check.promise import Promise, Shown, TensorId, shown_as, tensor_of, writers
from tmbench.check.reference import Reference, Samples, run_reference
from tmbench.check.replay import Fault, Replayed, replay
from tmbench.check.screen import Doubt, first_doubt, hold_to_promise
from tmbench.check.tolerance import tolerances
from tmbench.check.unwritten import partly_written, with_zeros
from tmbench.check.values import nothing_to_compare
from tmbench.check.verdict import Gaps, verdict_of
from tmbench.firmware.build.harness import Harness
from tmbench.firmware.log.measurement import Measurement
from tmbench.model.control_flow import never_ran, reached_from
from tmbench.model.editing import calls
from tmbench.model.graph import Model
from tmbench.model.state import has_state
from tmbench.results import Check, Verdict, words

# Builds and runs the job again with another harness; without passes if the flag is false.
Rerun = Callable[[Harness, bool], tuple[Measurement, Promise | None]]

_SMALL = 32 << 10  # bytes of layers' outputs that are quicker to log than to build again for
_BATCH = 16 << 20  # bytes of layers' outputs in one further run


@dataclass(frozen=True)
class Checker:
    model: Model
    samples: Samples
    promise: Promise | None  # None where the runtime shows whatever it can
    reset_between: bool = False
    cache: Path | None = None  # a folder to keep the reference's answer in
    by: Interpreter = TFLM

    def logging(self, harness: Harness) -> Harness:
        """Returns the harness, told to log what the check needs."""
        graph = self.model.graph
        floats = [key for key in self._rounded if tensor_of(graph, key).type == "float32"]
        small = bool(floats) and self._bytes_per_sample * len(self.samples) <= _SMALL
        return replace(
            harness,
            dump_outputs=harness.dump_outputs or bool(floats) or self._has_float_outputs,
            dump_tensors=harness.dump_tensors or small,
            summed=tuple(floats),
        )

    def reference(self, *others: "Checker") -> Reference:
        """Asks for TFLM's answer. It also serves `others`, which check the same job on other cores.

        It can be fetched while the firmware builds.
        """
        graph = self.model.graph
        as_crc = {
            key
            for key in self._writers
            if tensor_of(graph, key).type != "float32"
            and all(shown_as(checker.promise, key) == Shown() for checker in (self, *others))
        }
        reference = run_reference(
            self.model,
            self.samples,
            layers=True,
            as_crc=as_crc - partly_written(graph),
            reset_between=self.reset_between,
            cache=self.cache,
            by=self.by,
        )
        return reference if self.promise is None else with_zeros(graph, reference)

    def judge(
        self, measurement: Measurement, reference: Reference, harness: Harness, rerun: Rerun
    ) -> tuple[Verdict, Check]:
        """`harness` is the one that `measurement` came from."""
        answered = [sample for sample, outputs in enumerate(measurement.outputs) if outputs]
        for sample in answered:
            hold_to_promise(self.model.graph, self.promise, measurement.traces[sample])
        if reason := reference.unavailable or (None if answered else "the model gave no output"):
            check = Check(reason=reason, reference=reference.version, not_compared=(reason,))
            return "unchecked", with_fields(check, reference_name=self.by.title)

        check = coverage(self.model.graph, self.promise, measurement, reference)
        doubts = {}
        for sample, (found, expected) in enumerate(
            zip(measurement.outputs, reference.outputs, strict=True)
        ):
            if len(found) != len(expected):
                where = of_inference(sample, measurement)
                reason = (
                    f"the target gave {len(found)} outputs{where}, {self.by.title} {len(expected)}"
                )
                return "differs", with_fields(check, reason=reason)
            traces, layers = measurement.traces[sample], reference.tensors[sample]
            if found and (
                doubt := first_doubt(
                    self.model.graph, self.promise, traces, found, layers, expected
                )
            ):
                doubts[sample] = doubt

        findings, measurement = self._settle(doubts, measurement, harness, rerun)
        check = with_fields(check, max_error=max_error(self.model.graph, measurement, reference))
        if findings.fault:
            fault = self._without_passes(findings.fault, measurement, harness, rerun)
            if doubtful := self._computed_otherwise(fault):
                return verdict_of(check, Gaps(undecided=self.by.cannot_vouch_for(doubtful)))
            return "differs", blame(check, self.model.graph, fault, measurement, reference)
        return verdict_of(check, self._gaps(measurement, reference, findings))

    def every_layer(self, measurement: Measurement, harness: Harness, rerun: Rerun) -> Measurement:
        """Returns a run in which every layer's output is whole in memory, for saving them."""
        return rerun(harness, False)[0] if self._hides_layers else measurement

    def notes(self, check: Check) -> tuple[str, ...]:
        """Lists what a report should say besides the verdict."""
        notes = [f"Not compared with TFLM: {excuse}." for excuse in check.excused]
        other_wheel = bool(check.reference and not check.reference.startswith(self.by.pinned))
        if other_wheel:
            notes.append(
                f"The reference is {self.by.title} {check.reference}, not {self.by.pinned}, which "
                "this tmbench was tested against. Install that one to get the same verdicts."
            )
        if check.could_be_rounding and (other_wheel or self.promise is None):
            notes.append(
                "The first difference is one step, in a layer that rounds. Versions of TFLM and "
                "its optimised kernels do not all round alike, which may be the cause."
            )
        return tuple(notes)

    @cached_property
    def _writers(self) -> dict[TensorId, int]:
        return writers(self.model.graph)

    @cached_property
    def _rounded(self) -> list[TensorId]:
        return [key for key in tolerances(self.model.graph) if key in self._writers]

    @cached_property
    def _bytes_per_sample(self) -> int:
        return sum(tensor_of(self.model.graph, key).nbytes for key in self._writers)

    @property
    def _has_float_outputs(self) -> bool:
        return any(tensor.type == "float32" for tensor in self.model.graph.outputs)

    @property
    def _hides_layers(self) -> bool:
        promise = self.promise
        main = (key for key in self._writers if key[0] == 0)
        return promise is not None and any(k not in promise or promise[k].view for k in main)

    @property
    def _is_stream(self) -> bool:
        return has_state(self.model.graph) and not self.reset_between

    def _settle(
        self, doubts: dict[int, Doubt], measurement: Measurement, harness: Harness, rerun: Rerun
    ) -> tuple[Replayed, Measurement]:
        """Replays the samples in doubt.

        Also returns the measurement, with the output values that the further runs logged.
        """
        total = Replayed()
        for batch in self._batches(list(doubts), harness.dump_tensors):
            first = next(sample for sample in batch if sample in doubts)
            suspect = Fault(first, doubts[first].tensor)
            try:
                logged = measurement
                if not (harness.dump_tensors and harness.dump_outputs):
                    logged, _ = rerun(self._logging_all(harness, batch, measurement), True)
                elif len(batch) < len(self.samples):
                    logged = _only(measurement, batch)
            except TmbenchError:
                if self._is_certain(doubts[first]):
                    return Replayed(suspect), measurement
                raise
            findings = self._replay(batch, self.promise, logged)
            repeats = _crcs(logged) == _crcs(_only(measurement, batch))
            if repeats:
                outputs = dict(enumerate(measurement.outputs))
                outputs |= dict(zip(batch, logged.outputs, strict=True))
                measurement = replace(measurement, outputs=tuple(outputs.values()))
            if findings.fault:
                return findings, measurement
            if findings.unavailable:  # without a replay, the doubt counts as a fault
                if not self._may_be_excused(doubts[first]):
                    return Replayed(suspect), measurement
            elif not findings.excused and (not repeats or self._is_certain(doubts[first])):
                return Replayed(suspect), measurement
            elif not (findings.excused or findings.rounded):
                findings.unavailable = "TFLM's answer changes with the layout of its arena"
            total.unavailable = total.unavailable or findings.unavailable
            total.excused += findings.excused
        return total, measurement

    def _batches(self, doubted: list[int], all_logged: bool) -> Iterator[Sequence[int]]:
        """Groups the samples for replay.

        The first goes alone, since one fault settles the verdict.
        """
        if not doubted:
            return
        if self._is_stream:
            for last in sorted({doubted[-1], doubted[-1 if all_logged else 0]}):
                yield range(last + 1)
            return
        size = max(_BATCH // max(self._bytes_per_sample, 1), 1)
        yield doubted[:1]
        for start in range(1, len(doubted), size):
            yield doubted[start : start + size]

    def _is_certain(self, doubt: Doubt) -> bool:
        """Whether it is a real fault: neither float rounding nor a TFLM defect can explain it."""
        carried = self._is_stream and bool(self._rounded)
        return not (doubt.rounded or carried or self._may_be_excused(doubt))

    def _may_be_excused(self, doubt: Doubt) -> bool:
        layer = self._writers.get(doubt.tensor) if doubt.tensor[0] == 0 else None
        return layer is not None and may_be_excused(self.model.graph.main.operators[layer])

    def _logging_all(self, harness: Harness, batch: Sequence[int], first: Measurement) -> Harness:
        return replace(
            harness,
            samples=tuple(harness.samples[sample] for sample in batch),
            dump_outputs=True,
            dump_tensors=True,
            # As few timed inferences as possible.
            iterations=None if first.unit == "instructions" else 1,
            warmup=0,
            seconds=None,
        )

    def _replay(
        self, batch: Sequence[int], promise: Promise | None, logged: Measurement
    ) -> Replayed:
        samples = [self.samples[sample] for sample in batch]
        findings = replay(self.model, samples, promise, logged, self.reset_between, self.by)
        if findings.fault:
            findings.fault = replace(findings.fault, sample=batch[findings.fault.sample])
        return findings

    def _without_passes(
        self, fault: Fault, measurement: Measurement, harness: Harness, rerun: Rerun
    ) -> Fault:
        """Where layers are fused, a build without passes shows which operator is at fault."""
        if self._hides_layers:
            batch = range(0 if self._is_stream else fault.sample, fault.sample + 1)
            with suppress(TmbenchError):  # without passes, the model may not fit
                logged, promise = rerun(self._logging_all(harness, batch, measurement), False)
                findings = self._replay(batch, promise, logged)
                return findings.fault or replace(fault, of_passes=not findings.unavailable)
        return fault

    def _computed_otherwise(self, fault: Fault) -> set[str]:
        """The operators at the fault that the reference may compute differently from TFLM."""
        graph, (number, _) = self.model.graph, fault.tensor
        if (layer := self._writers.get(fault.tensor)) is None:
            return set()
        subgraph = graph.subgraphs[number]
        operator = subgraph.operators[layer]
        inside = (graph.subgraphs[n] for n in reached_from(graph, calls(operator.options).values()))
        suspects = [(operator, subgraph), *((o, s) for s in inside for o in s.operators)]
        return {o.name for o, s in suspects if self.by.computes_otherwise(o, s, fault.error == 1)}

    def _gaps(self, measurement: Measurement, reference: Reference, findings: Replayed) -> Gaps:
        graph = self.model.graph
        skipped = never_ran(graph, measurement.subgraphs_run)
        excused = tuple(
            f"{count:,} of the values of layer {layer} ({graph.main.operators[layer].name}), "
            f"because {reason}"
            for (layer, reason), count in findings.excused.items()
        )
        named = words.layers_named(skipped) if skipped else ""
        expected = (
            np.frombuffer(data, tensor.dtype)
            for outputs in filter(None, reference.outputs)
            for tensor, data in zip(graph.outputs, outputs, strict=True)
        )
        return Gaps(nothing_to_compare(expected) or "", named, findings.unavailable or "", excused)


def _only(measurement: Measurement, samples: Sequence[int]) -> Measurement:
    return replace(
        measurement,
        outputs=tuple(measurement.outputs[sample] for sample in samples),
        traces=tuple(measurement.traces[sample] for sample in samples),
    )


def _crcs(measurement: Measurement) -> list[list[int]]:
    return [
        [blob.crc for parts in (outputs, *traces.values()) for blob in parts]
        for outputs, traces in zip(measurement.outputs, measurement.traces, strict=True)
    ]
