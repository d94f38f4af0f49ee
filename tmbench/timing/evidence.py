"""The published measurements that were rebuilt and priced, and the error bands that follow."""

import csv
import math
from collections.abc import Sequence
from functools import cache
from typing import Literal

import msgspec

from tmbench.base.paths import TARGETS

EVIDENCE = TARGETS / "evidence.csv"

# A few cases cannot show that nine in ten lie within a narrow band, and neither can programs that
# are unlike a network. So a band is never narrower than these.
_WITHOUT_CASES, _WITH_FEW_NETWORKS, _WITH_MANY_NETWORKS = 0.20, 0.15, 0.10
_MANY_NETWORKS = 9


class Case(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One row of the file. docs/appendix/cycle-evidence.md says what each column holds."""

    core: str
    chip: str
    kind: Literal["network", "kernel", "assembly"]
    program: str
    case: str
    source: str
    measured: float
    modelled: float
    widening: float
    rules: int
    use: Literal["fitted", "seen", "set aside"]
    note: str

    @property
    def error(self) -> float:
        return self.modelled / self.measured - 1

    @property
    def band_needed(self) -> float:
        """The narrowest error band that its core could have and still cover this measurement."""
        return abs(self.measured / self.modelled - 1) - self.widening


@cache
def all_cases() -> list[Case]:
    with EVIDENCE.open(encoding="utf-8", newline="") as file:
        return msgspec.convert(list(csv.DictReader(file)), list[Case], strict=False)


def cases_of(core: str) -> list[Case]:
    return [case for case in all_cases() if case.core == core]


def band_from(cases: Sequence[Case]) -> float:
    """Returns the error, in whole per cent, within which nine in ten further cases should lie."""
    checks = [case for case in cases if case.use != "fitted"]
    if not checks:
        return max([_WITHOUT_CASES, *(in_whole_per_cent(case.band_needed) for case in cases)])
    networks = sum(case.kind == "network" for case in checks)
    least = _WITH_MANY_NETWORKS if networks >= _MANY_NETWORKS else _WITH_FEW_NETWORKS
    # Fitted cases can widen the band, but they never narrow it.
    return in_whole_per_cent(max(least, _nine_in_ten(checks), _nine_in_ten(cases)))


def _nine_in_ten(cases: Sequence[Case]) -> float:
    """Returns the band that holds nine cases in ten, if one further case may be the worst."""
    needed = sorted(case.band_needed for case in cases)
    return needed[min(math.ceil(9 * (len(needed) + 1) / 10), len(needed)) - 1]


def in_whole_per_cent(share: float) -> float:
    return math.ceil(round(100 * share, 6)) / 100
