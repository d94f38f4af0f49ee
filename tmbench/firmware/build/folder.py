"""A build folder. It keeps a list of the files that tmbench made, and touches no others."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path

from tmbench.base.errors import InputError
from tmbench.base.files import write_if_changed

_LIST = ".tmbench-files.json"


def claim(folder: Path, names: Collection[str]) -> None:
    """Take these names for tmbench, and delete what an earlier build made under others."""
    earlier = _listed(folder)
    for name in set(names) - earlier:
        if (folder / name).exists() or (folder / name).is_symlink():
            raise InputError(
                f"{folder / name} is in the way, and tmbench did not make it. "
                "Move it, or choose another --build-dir."
            )
    for name in earlier - set(names):
        (folder / name).unlink(missing_ok=True)
    write_if_changed(folder / _LIST, json.dumps(sorted(names), indent=0).encode())


def differing(folder: Path, files: Mapping[str, bytes]) -> set[str]:
    return {
        name
        for name, content in files.items()
        if not (folder / name).is_file() or (folder / name).read_bytes() != content
    }


def _listed(folder: Path) -> set[str]:
    try:
        names = {str(name) for name in json.loads((folder / _LIST).read_bytes())}
        for name in names:
            (folder / name).resolve()  # raises a ValueError for a name that no file can have
    except FileNotFoundError:
        return set()
    except (ValueError, TypeError):
        raise InputError(f"{folder / _LIST} is damaged. Delete the folder, and rerun.") from None
    inside = folder.resolve()
    return {name for name in names if (folder / name).parent.resolve().is_relative_to(inside)}
