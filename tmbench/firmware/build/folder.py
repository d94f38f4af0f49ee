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
    """Names that lead out of the folder are left out, so that nothing there is ever deleted."""
    damaged = InputError(f"{folder / _LIST} is damaged. Delete the folder, and rerun.")
    try:
        names = {str(name) for name in json.loads((folder / _LIST).read_bytes())}
    except FileNotFoundError:
        return set()
    except (ValueError, TypeError):
        raise damaged from None
    if any("\0" in name for name in names):
        raise damaged
    root, parents = folder.resolve(), {name: (folder / name).parent for name in names}
    inside = {parent for parent in set(parents.values()) if parent.resolve().is_relative_to(root)}
    return {name for name, parent in parents.items() if parent in inside}
