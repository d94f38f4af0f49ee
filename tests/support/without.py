"""Hides tools from this process and its children."""

import os
from pathlib import Path


def usable_zig(monkeypatch):
    """Makes zig seem to be of another version, which tmbench will not use."""
    site = Path("other-zig").absolute()
    (site / "ziglang-0.1.dist-info").mkdir(parents=True, exist_ok=True)
    (site / "ziglang-0.1.dist-info/METADATA").write_text("Name: ziglang\nVersion: 0.1\n")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)


def any_compiler(monkeypatch):
    monkeypatch.setenv("PATH", "")
    usable_zig(monkeypatch)
