"""What a runtime makes of a model: the project to build, and what the report should know."""

from dataclasses import dataclass

from tmbench.project import Project
from tmbench.results import ArenaBuffer, Library


@dataclass(frozen=True)
class Prepared:
    project: Project
    layer_kernels: tuple[str | None, ...] = ()
    buffers: tuple[ArenaBuffer, ...] = ()
    peak_layer: int | None = None
    library: Library | None = None
