"""Edge Impulse's info.labels, as the rows of an ordinary label file."""

import json
from pathlib import Path

from tmbench.base.errors import InputError
from tmbench.model.samples.label_tables import Row

EDGE_IMPULSE_LABELS = "info.labels"


def edge_impulse_rows(path: Path, text: str) -> list[Row] | None:
    """Returns None for text in another format. Each row's `line` is the number of its entry."""
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        if text.lstrip().startswith("{") or path.name == EDGE_IMPULSE_LABELS:
            raise InputError(f"Cannot read {path} as JSON: {error}.") from None
        return None
    if not isinstance(found, dict) or not isinstance(found.get("files"), list):
        return None
    rows = [Row(0, ("file", "label"))]
    for number, entry in enumerate(found["files"], start=1):
        match entry:
            case {"path": str(file), "label": {"type": "multi-label"}}:
                raise InputError(
                    f"{path} gives {file} several labels over time, which tmbench does not read. "
                    "Save the recording as CSV, with a column headed `label`."
                )
            case {"path": str(file), "label": {"type": "unlabeled"}}:
                pass  # if that file is among the samples, it is refused as having no label
            case {"path": str(file), "label": {"label": str() | int() as label}}:
                rows.append(Row(number, (file.strip(), str(label).strip())))
            case {"path": str()}:
                pass
            case _:
                raise InputError(f"{path}: entry {number} of `files` has no `path`.")
    return rows
