"""Plans the memory of each schedule, and chooses between RAM and time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tmbench.compiler.code import aligned
from tmbench.compiler.ir import Ir
from tmbench.compiler.memory.allocation import Slots, allocate
from tmbench.compiler.memory.lifetimes import lifetimes
from tmbench.compiler.refit import smallest
from tmbench.compiler.schedule.order import reordered
from tmbench.compiler.schedule.search import Group, Schedule, plain, smaller_schedules
from tmbench.compiler.settings import Settings
from tmbench.compiler.statements import Code, code_of
from tmbench.compiler.tflm_arena import tflm_arena
from tmbench.compiler.tuning import Room, Tuner, kind_of_flash
from tmbench.compiler.waits import Access, Banks, ChipMemory, Traffic

_WORTHWHILE = 0.02  # the share of the arena that a slower schedule must save
_CHEAP = 0.02  # the share of time that `--optimize speed` may spend on a smaller arena
# The bytes that a slower schedule must save. The estimates of small layers are too rough to trade
# time for fewer.
_WORTH_ANY_TIME = 1024
_NOISE = 0.005  # the share of time below which the estimate of waits tells nothing
_WORTH_TUNING = 0.02  # the share of time for which a chip gets code that is not its core's


@dataclass(frozen=True, eq=False)
class Candidate:
    """A schedule with its code and its arena. It is the same for every chip with one core."""

    schedule: Schedule
    code: Code
    slots: Slots
    traffic: Traffic

    @property
    def arena_size(self) -> int:
        return self.slots.sizes["arena"] + self.slots.sizes["persistent"]

    @property
    def parts(self) -> dict[str, int]:
        return {**self.slots.sizes, "weights": self.traffic.constant_bytes}

    def banks_on(self, memory: ChipMemory) -> Banks:
        """If the chip does not hold it, the banks that something small would get."""
        return memory.banks(self.parts) or memory.banks({}) or Banks()


@dataclass(frozen=True)
class Choice:
    """A candidate, priced for one chip or for a bare core."""

    candidate: Candidate
    cycles: float  # estimated
    slower: float  # than the fastest, as a share of its cycles
    over_tflm: bool = False  # whether TFLM's arena may be smaller
    small_enough: bool = False  # whether its arena is at most the default's on the bare core

    @property
    def arena_size(self) -> int:
        return self.candidate.arena_size


class Candidates:
    """A model's schedules for one core. Finding them is most of the work of planning."""

    def __init__(self, ir: Ir, settings: Settings):
        self.ir = ir
        self._tflm_need = tflm_arena(ir)
        self._alt_mem = settings.alt_mem
        self._planned: dict[tuple[Group, ...], Candidate] = {}
        self._tuners: dict[Access, tuple[Tuner, Tuner]] = {}
        self._limit = self._tflm_need - sum(aligned(variable.nbytes) for variable in ir.state)
        self.every = list(map(self._candidate, _schedules(ir, settings, self._limit)))
        on_core = self._choices(self.every, None, 0, 0)
        least = on_core[-1].candidate
        if "all" not in settings.no_pass:
            least = smallest(least, self.every, self._candidate)
        self.every = list(dict.fromkeys((*self.every, least)))
        self._default_size, self._least_size = default_of(on_core).arena_size, least.arena_size

    def for_chip(self, memory: ChipMemory | None) -> list[Candidate]:
        """The core's candidates, and each of them tuned to the chip's flash, if that saves time."""
        whole = self.every[0]
        if memory is None or not (weights := whole.banks_on(memory).weights).cycles:
            return self.every
        flash = kind_of_flash(weights)
        if flash not in self._tuners:
            cycles, room = whole.schedule.cycles, Room(self.ir.main, self._limit)
            self._tuners[flash] = Tuner(flash, cycles), Tuner(flash, cycles, room)
        freely, within_tflm = self._tuners[flash]
        tuned = self._candidate(freely.tuned(whole.schedule))
        if cycles_on(tuned, memory) > cycles_on(whole, memory) * (1 - _WORTH_TUNING):
            return self.every
        found = list(self.every)
        for each in self.every:
            found.append(tuned := self._candidate(freely.tuned(each.schedule)))
            if self.is_over_tflm(tuned) and not self.is_over_tflm(each):
                found.append(self._candidate(within_tflm.tuned(each.schedule)))
        return list(dict.fromkeys(found))

    def whole_layers(self, memory: ChipMemory | None) -> list[Candidate]:
        """The model as it is written, and the same tuned to the chip if that saves time."""
        among = self.for_chip(memory)
        return [among[0], *among[len(self.every) :][:1]]

    def is_over_tflm(self, candidate: Candidate) -> bool:
        return candidate.arena_size > self._tflm_need

    def choices(self, among: Sequence[Candidate], memory: ChipMemory | None) -> tuple[Choice, ...]:
        """Those that are worth having, from the fastest to the smallest."""
        return self._choices(among, memory, self._default_size, self._least_size)

    def _choices(
        self, among: Sequence[Candidate], memory: ChipMemory | None, default: int, least: int
    ) -> tuple[Choice, ...]:
        """`default` and `least` are the arenas of the default and the smallest on the bare core."""
        cycles = {candidate: cycles_on(candidate, memory) for candidate in among}
        whole = self.every[0]
        for each in among:  # a tiny gain in waits must not outrank the model as it is written
            more_work = each.schedule.cycles - whole.schedule.cycles
            if more_work > 0 and 0 <= cycles[whole] - cycles[each] < _NOISE * cycles[whole]:
                cycles[each] = cycles[whole] + 1
        fastest = min(cycles.values())
        found: list[Choice] = []
        for candidate in sorted(cycles, key=lambda each: (cycles[each], each.arena_size)):
            choice = Choice(
                candidate,
                cycles[candidate],
                slower=cycles[candidate] / fastest - 1 if fastest else 0,
                over_tflm=self.is_over_tflm(candidate),
                small_enough=candidate.arena_size <= default,
            )
            if not found or _saves_enough(choice, found[-1], least):
                found.append(choice)
        return tuple(found)

    def _candidate(self, schedule: Schedule) -> Candidate:
        if schedule.groups not in self._planned:
            code = code_of(self.ir, schedule.groups)
            live = lifetimes(code.statements, code.inputs, code.outputs)
            slots = allocate(live, code.state, self._alt_mem)
            traffic = Traffic(code.statements)
            self._planned[schedule.groups] = Candidate(schedule, code, slots, traffic)
        return self._planned[schedule.groups]


def _saves_enough(choice: Choice, faster: Choice, least: int) -> bool:
    """Any saving is enough if it takes the arena down to what TFLM needs, or to `least`."""
    if faster.over_tflm > choice.over_tflm or choice.arena_size <= least < faster.arena_size:
        return True
    return choice.arena_size < faster.arena_size * (1 - _WORTHWHILE)


def cycles_on(candidate: Candidate, memory: ChipMemory | None) -> float:
    if memory is None:
        return candidate.schedule.cycles - candidate.traffic.assumed_waits
    return candidate.schedule.cycles + candidate.traffic.waits(candidate.banks_on(memory)).total


def _schedules(ir: Ir, settings: Settings, limit: int) -> Iterator[Schedule]:
    body = ir.main
    yield (as_written := plain(body))
    if settings.runs("reorder") and (body := reordered(body)).nodes != ir.main.nodes:
        yield Schedule(body.nodes, as_written.cycles)
    if "all" not in settings.no_pass:
        yield from smaller_schedules(body, limit, chains=settings.runs("rows"))


def default_of(choices: Sequence[Choice]) -> Choice:
    """The default: the smallest arena that is nearly as fast as the fastest within TFLM's size.

    A chip's waits make each schedule's share of the time look smaller. They are no reason to go
    below the bare core's default, so most chips keep that one.
    """
    allowed = [choice for choice in choices if not choice.over_tflm] or choices
    # What it costs to stay within TFLM's arena counts towards the time that may be spent.
    cheap = [choice for choice in allowed if choice.slower <= _CHEAP] or allowed[:1]
    if cheap[0].arena_size - cheap[-1].arena_size < _WORTH_ANY_TIME:
        return cheap[0]
    return next((choice for choice in cheap if choice.small_enough), cheap[-1])


def choose(choices: Sequence[Choice], settings: Settings) -> Choice:
    """The choice that the settings ask for.

    If none fits, the smallest, which the caller refuses.
    """
    if settings.optimize == "ram":
        return choices[-1]
    limit = settings.arena_size
    if limit is None:
        if default_of(choices).arena_size <= settings.room:
            return default_of(choices)
        limit = int(settings.room)
    return next((choice for choice in choices if choice.arena_size <= limit), choices[-1])
