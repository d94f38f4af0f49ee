"""The error bands and the docs follow from the measurements in targets/evidence.csv."""

import pytest

from scripts.write_cycles_page import PAGES, page
from tmbench.timing.cores import RULES, RULES_VERSION
from tmbench.timing.evidence import Case, all_cases, band_from

BY_NAME = {rules.name: rules for rules in RULES.values()}


def cases(*measured, kind="network", use="seen", widening=0):
    """Each was modelled as 100 cycles."""
    return [Case("", "", kind, "", "", "", one, 100, widening, 1, use, "") for one in measured]


def test_each_case_is_listed_once_with_its_source_and_a_core_that_has_rules():
    for case in all_cases():
        assert case.core in BY_NAME, case
        assert case.source, case
        assert 0 <= case.rules <= RULES_VERSION, case
        assert 0 <= case.widening < 1, case
    names = [(case.core, case.chip, case.program, case.case) for case in all_cases()]
    assert len(set(names)) == len(names) > 0


@pytest.mark.parametrize("core", sorted({case.core for case in all_cases()}))
def test_nine_in_ten_measurements_lie_inside_their_band(core):
    inside = []
    for case in (case for case in all_cases() if case.core == core):
        band = BY_NAME[core].error + case.widening
        inside.append(case.modelled * (1 - band) <= case.measured <= case.modelled * (1 + band))
    assert sum(inside) >= 0.9 * len(inside)


@pytest.mark.parametrize(
    ("evidence", "band"),
    [
        ([], 0.20),
        (cases(*[100] * 30, use="fitted"), 0.20),
        (cases(130, use="fitted"), 0.30),
        (cases(*[100] * 30, kind="assembly"), 0.15),
        (cases(*[100] * 8), 0.15),
        (cases(*[100] * 9), 0.10),
        (cases(100, 100, 77.5), 0.23),
        (cases(*[100] * 17, 150), 0.50),
        (cases(*[100] * 17, 112, 150), 0.12),
        (cases(140, widening=0.1), 0.30),
        (cases(125) + cases(*[100] * 30, use="fitted"), 0.25),
    ],
)
def test_a_band_is_only_as_narrow_as_its_evidence_allows(evidence, band):
    assert band_from(evidence) == band


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_pages_are_up_to_date(path):
    assert path.read_text() == page(path), "Run `make docs`."
