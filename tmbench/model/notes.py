"""Notes that a model carries in its metadata, so that every report on it has them."""

from collections.abc import Sequence

from tmbench.model.graph import Graph

_KEY = "tmbench_notes"  # one on each line


def with_notes(notes: Sequence[str]) -> dict[str, bytes]:
    """Returns the metadata that holds these notes."""
    return {_KEY: "\n".join(notes).encode()} if notes else {}


def stored_notes(graph: Graph) -> list[str]:
    return graph.metadata.get(_KEY, b"").decode(errors="replace").splitlines()
