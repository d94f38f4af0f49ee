"""The further tables of one job, which every report shows under their titles."""

from tmbench.report import accuracy, npu, tables
from tmbench.report.tables import Table
from tmbench.results import Result


def further(result: Result, limit: int | None = 10) -> list[tuple[str, Table]]:
    """Returns the remaining tables with their titles. A long table is cut to `limit` rows."""
    found = [
        ("The functions that take the most cycles", tables.functions(result)),
        *accuracy.sections(result, limit),
        *npu.sections(result),
    ]
    return [(title, table) for title, table in found if table.header]
