"""The saved form of results, from which every other report can be drawn again."""

import json
from collections.abc import Sequence

import msgspec

from tmbench.results import SCHEMA_VERSION, Result, ResultFile


def render(results: Sequence[Result]) -> str:
    document = {"schema": SCHEMA_VERSION, "results": msgspec.to_builtins(results)}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def schema() -> str:
    """The JSON Schema of what `render` writes."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | msgspec.json.schema(ResultFile), indent=2) + "\n"
