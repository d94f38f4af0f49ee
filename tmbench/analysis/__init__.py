"""What is in a model, what it needs and what stops it."""

from tmbench.analysis.contents import contents
from tmbench.analysis.text import render
from tmbench.model.graph import Model


def analysis_text(model: Model) -> str:
    """For the firmware's log: what the file alone tells, so it is the same wherever it is made."""
    return render(contents(model), verbose=True)
