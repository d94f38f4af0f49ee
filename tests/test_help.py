"""The short help fits a screen, and the full help leaves out no option."""

import re

import pytest
from click.testing import CliRunner

from tmbench.cli import group

COMMANDS = {name: group.get_command(None, name) for name in group.list_commands(None)}


def help_of(*arguments):
    done = CliRunner().invoke(group, arguments)
    assert done.exit_code == 0, done.output
    return done.output


@pytest.mark.parametrize("name", COMMANDS)
def test_the_usual_help_is_short(name):
    assert len(help_of(name, "--help").splitlines()) <= 50


@pytest.mark.parametrize("name", COMMANDS)
def test_the_fullest_help_has_every_option(name):
    flags = {flag for option in COMMANDS[name].params for flag in option.opts if flag[:2] == "--"}
    text = help_of(name, "--help-all" if "--help-all" in flags else "--help")
    assert flags <= set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE))
