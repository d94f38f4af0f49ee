"""The help is short by default and complete on request, and a typing mistake gets a hint."""

import re

import pytest
from click.testing import CliRunner

from tests.support.command import tmbench
from tmbench.cli import group
from tmbench.cli.help import _USUAL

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


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_text_has_examples_and_fits_80_columns(command):
    text = tmbench(command, "--help", env={"COLUMNS": "80"}).stdout
    assert f"tmbench {command}" in text.partition("Examples:")[2]
    assert max(map(len, text.splitlines())) <= 80


def test_a_mistyped_command_gets_a_suggestion_and_the_shell_completes():
    assert "Did you mean 'tmbench analyze'" in tmbench("analyse", expect=2).stderr
    typed = {"COMP_WORDS": "tmbench run -t cortex_m_c", "COMP_CWORD": "3"}
    done = tmbench(env=typed | {"_TMBENCH_COMPLETE": "bash_complete"})
    assert done.stdout.split() == ["plain,cortex_m_corstone_300"]


@pytest.mark.parametrize("name", _USUAL)
def test_the_usual_help_has_each_option_that_is_meant_for_it(name):
    flags = {option.name: max(option.opts, key=len) for option in COMMANDS[name].params}
    text = help_of(name, "--help")
    for usual in _USUAL[name].split():
        assert re.search(rf"^  (-\w, )?{flags[usual]}\b", text, re.MULTILINE), usual
