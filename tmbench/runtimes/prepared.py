"""What a runtime makes of a model: the project to build, and what the report should know."""

from dataclasses import dataclass, field

from tmbench.project import Project
from tmbench.results import Arena, Library


@dataclass(frozen=True)
class Prepared:
    project: Project
    layer_kernels: tuple[str | None, ...] = ()
    arena: Arena = field(default_factory=Arena)  # what is known without a run
    library: Library | None = None
