"""The record of one job, as saved and as every report reads it.

A figure that was not measured is None, never 0.
"""

from typing import Literal

import msgspec

SCHEMA_VERSION = 1

Status = Literal["passed", "failed", "error"]
Verdict = Literal["exact", "close", "differs", "unchecked"]
Unit = Literal["instructions", "cycles", "nanoseconds", "ticks"]
Figure = Literal["ticks", "ram", "flash"]


class Record(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class ModelId(Record, frozen=True, kw_only=True):
    name: str | None = None
    sha256: str | None = None
    sha1: str | None = None
    path: str | None = None
    size: int | None = None


class Ticks(Record, frozen=True, kw_only=True):
    """Whole inferences."""

    median: int | None = None
    min: int | None = None
    max: int | None = None
    samples: tuple[int, ...] = ()
    first: int | None = None
    mean: float | None = None
    percentile: float | None = None  # which one `at_percentile` is
    at_percentile: int | None = None
    per_second: float | None = None  # only where a tick is time


class Layer(Record, frozen=True, kw_only=True):
    index: int | None
    op: str
    kernel: str | None = None
    ticks: int | None = None
    macs: int | None = None
    weight_bytes: int | None = None
    name: str | None = None  # of its first output
    input_shapes: tuple[tuple[int, ...], ...] = ()
    output_shapes: tuple[tuple[int, ...], ...] = ()


class Event(Record, frozen=True, kw_only=True):
    tag: str
    ticks: int | None = None


class Timed(Record, frozen=True, kw_only=True):
    ticks: int | None = None
    events: tuple[Event, ...] = ()


class Allocation(Record, frozen=True, kw_only=True):
    """A row of the log's Allocations table."""

    name: str
    used: int
    requested: int
    count: int


class ArenaBuffer(Record, frozen=True, kw_only=True):
    name: str
    kind: Literal["tensor", "scratch", "state"]
    offset: int
    size: int
    first_layer: int
    last_layer: int


class Arena(Record, frozen=True, kw_only=True):
    total: int | None = None
    non_persistent: int | None = None
    persistent: int | None = None
    configured: int | None = None
    required: int | None = None  # the smallest that works
    peak_layer: int | None = None
    allocations: tuple[Allocation, ...] = ()
    buffers: tuple[ArenaBuffer, ...] = ()


class Flash(Record, frozen=True, kw_only=True):
    total: int | None = None
    code: int | None = None
    weights: int | None = None


class Ram(Record, frozen=True, kw_only=True):
    total: int | None = None  # arena, alternate memory, static and stack
    stack: int | None = None
    static: int | None = None
    alt_mem: int | None = None

    @property
    def arena(self) -> int | None:
        """The arena as `total` counts it, which may be its used, required or configured size."""
        if self.total is None or self.static is None:
            return None
        return self.total - self.static - (self.stack or 0) - (self.alt_mem or 0)


class Placed(Record, frozen=True, kw_only=True):
    """Where the linked image holds a part: code, weights, arena, persistent or alt_mem."""

    name: str
    size: int
    address: int | None = None
    region: str | None = None


class RegionUse(Record, frozen=True, kw_only=True):
    name: str
    size: int
    used: int  # by the model and the runtime


class Board(Record, frozen=True, kw_only=True):
    description: str | None = None
    fpu: str | None = None
    simd: str | None = None
    float_abi: str | None = None
    simulated: bool | None = None  # if so, the regions' sizes are a simulator's, not a chip's
    regions: tuple[RegionUse, ...] = ()
    placements: tuple[Placed, ...] = ()


class Check(Record, frozen=True, kw_only=True):
    """The grounds of `Result.verified`."""

    reason: str | None = None  # why it is unchecked, or what differs
    reference: str | None = None  # the wheel's version
    inferences: int | None = None
    layers: int | None = None  # how many were compared as well
    first_differing_layer: int | None = None
    expected_crc32: tuple[str, ...] = ()
    max_error: float | None = None


class Accuracy(Record, frozen=True, kw_only=True):
    top1: float  # a fraction of 1
    correct: int
    samples: int


class Latency(Record, frozen=True, kw_only=True):
    clock_hz: int
    min_ms: float
    max_ms: float
    cpi: tuple[float, ...] = ()
    basis: str


class Library(Record, frozen=True, kw_only=True):
    """The user's TFLM library."""

    path: str
    sha256: str
    kernels: str
    defines: tuple[str, ...] = ()
    header: str | None = None  # the arena constant and resolver, to ship


class Shard(Record, frozen=True, kw_only=True):
    """Where a job stands in a run that was split, so that a merge can tell what is missing."""

    count: int  # of shards
    position: int  # among the jobs of the whole run, from 0
    jobs: int  # in the whole run
    run: str  # a digest of the list of jobs


class Provenance(Record, frozen=True, kw_only=True):
    tmbench: str | None = None
    command: tuple[str, ...] = ()
    date: str | None = None
    python: str | None = None
    compiler: str | None = None
    compiler_version: str | None = None
    flags: str | None = None
    simulator_version: str | None = None
    git_commit: str | None = None
    git_dirty: bool | None = None
    build_folder: str | None = None
    log: str | None = None
    seconds: dict[str, float] = {}  # by step
    shard: Shard | None = None


class Problem(Record, frozen=True, kw_only=True):
    message: str
    exit_code: int


class Gate(Record, frozen=True, kw_only=True):
    """A budget or a floor that was applied."""

    name: Literal["ticks", "ram", "flash", "accuracy"]
    limit: float
    value: float | None
    held: bool


class FigureChange(Record, frozen=True, kw_only=True):
    name: Figure
    base: int | None
    new: int | None
    gated: bool
    held: bool

    @property
    def delta(self) -> int:
        return (self.new or 0) - (self.base or 0)


class LayerChange(Record, frozen=True, kw_only=True):
    op: str
    kind: Literal["changed", "added", "removed"]
    base_index: int | None = None
    index: int | None = None
    base_ticks: int | None = None
    ticks: int | None = None
    detail: str | None = None  # what differs besides the ticks

    @property
    def delta(self) -> int:
        return (self.ticks or 0) - (self.base_ticks or 0)

    @property
    def timed(self) -> bool:
        """Whether `delta` rests on measured figures."""
        return (self.ticks is not None or self.kind == "removed") and (
            self.base_ticks is not None or self.kind == "added"
        )


class Difference(Record, frozen=True, kw_only=True):
    """Something about the two runs that may explain a change: a compiler, a flag, a version."""

    name: str
    base: str | None
    new: str | None


class Comparison(Record, frozen=True, kw_only=True):
    """A job against its baseline."""

    threshold: float  # per cent
    paired: bool  # false for a job that the baseline lacks
    figures: tuple[FigureChange, ...] = ()
    layers: tuple[LayerChange, ...] = ()
    differences: tuple[Difference, ...] = ()
    failures: tuple[str, ...] = ()  # those of the result's that this comparison added


class Result(Record, frozen=True, kw_only=True):
    status: Status
    model: ModelId = ModelId()
    target: str | None = None
    runtime: str | None = None
    simulator: str | None = None
    kernels: str | None = None
    unit: Unit | None = None
    ticks: Ticks = Ticks()
    layers: tuple[Layer, ...] = ()
    setup: Timed = Timed()
    decompression: Timed = Timed()
    input_crc32: tuple[str, ...] = ()
    output_crc32: tuple[str, ...] = ()
    next_output_crc32: tuple[tuple[str, ...], ...] = ()  # of further samples
    verified: Verdict = "unchecked"
    check: Check = Check()
    arena: Arena = Arena()
    flash: Flash = Flash()
    ram: Ram = Ram()
    board: Board = Board()
    accuracy: Accuracy | None = None
    latency: Latency | None = None
    library: Library | None = None
    simulator_statistics: dict[str, str] = {}
    gates: tuple[Gate, ...] = ()
    baseline: Comparison | None = None
    missing: bool = False  # stands in for a job that a baseline or a split run calls for
    failures: tuple[str, ...] = ()  # the checks that did not hold
    error: Problem | None = None
    notes: tuple[str, ...] = ()
    provenance: Provenance = msgspec.field(default_factory=Provenance)


class ResultFile(Record, frozen=True, kw_only=True):
    """What --json writes."""

    schema: Literal[1]
    results: tuple[Result, ...]
