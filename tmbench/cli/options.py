"""Command-line options, made from the settings that `tmbench.options` declares."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import click
import cloup
from click.shell_completion import CompletionItem

from tmbench.options.compiling import CompilerOptions
from tmbench.options.inputs import InputOptions
from tmbench.options.job import Job
from tmbench.options.running import SimulatorOptions
from tmbench.options.setting import Options, flag, settings_of

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]
Values = Mapping[str, Any]  # a command's keyword arguments

# The shell completes these as paths. The code that reads a file reports what is wrong with it.
FILE = click.Path(readable=False)
FOLDER = click.Path(file_okay=False, readable=False)

section = cloup.option_group


def command(examples: str) -> Callable[[Callable[..., Any]], click.Command]:
    layout = cloup.HelpFormatter.settings(col1_max_width=24, max_width=80)
    return cloup.command(epilog=examples, formatter_settings=layout)


def parsed(parse: Callable[[str], object]) -> Callable[[str], object]:
    """A parser as an option's type."""

    def convert(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return convert


def complete_target(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    from tmbench.hardware.target import target_names

    names = [name for name in target_names() if name.startswith(typed.lower()) and ":" not in name]
    return [CompletionItem(name) for name in names] or [CompletionItem(typed, type="file")]


def option(flag: str, metavar: str | None, help: str, **details: Any) -> Decorator:
    """Without a metavar it is a switch."""
    if metavar is None:
        return cloup.option(flag, is_flag=True, help=help, **details)
    if details.keys() & {"multiple", "flag_value", "default", "callback"}:
        return cloup.option(flag, metavar=metavar, help=help, **details)
    return single_option(flag, metavar=metavar, help=help, **details)


def options_of(
    *groups: type[Options], only: tuple[str, ...] = (), repeated: tuple[str, ...] = ()
) -> list[Decorator]:
    """Each option collects its values in a list, so that an accidental repeat can be refused."""
    options = []
    for name, declared in settings_of(*groups).items():
        if only and name not in only:
            continue
        if declared.metavar is None:
            options.append(option(flag(name), None, declared.help))
            continue
        text = declared.help + " May be repeated." * (name in repeated)
        kind = FOLDER if declared.path == "folder" else FILE if declared.path else str
        read = _reader(name, groups, name in repeated)
        options.append(
            option(flag(name), declared.metavar, text, type=kind, multiple=True, callback=read)
        )
    return options


def _reader(
    name: str, groups: tuple[type[Options], ...], repeated: bool
) -> Callable[[click.Context, click.Parameter, tuple[str, ...]], Any]:
    declared = settings_of(*groups)[name]

    def read(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> Any:
        if not texts or ctx.resilient_parsing:
            return None
        if repeated:
            return tuple(dict.fromkeys(parsed(declared.read)(text) for text in texts))
        if name == "cflags":
            return " ".join(texts)
        if declared.is_list and (name == "expect_crc" or not declared.separator):
            return parsed(declared.read)(texts)  # type: ignore[arg-type]
        return _single(param, [parsed(declared.read)(text) for text in texts])

    return read


def _single(param: click.Parameter, values: Sequence[Any]) -> Any:
    """Refuses two different values: a second budget must not quietly replace the first."""
    if any(value != values[0] for value in values):
        raise click.UsageError(f"{param.opts[0]} is given twice, with different values.")
    return values[0] if values else None


def single_option(*flags: str, metavar: str, help: str, **details: Any) -> Decorator:
    def one(ctx: click.Context, param: click.Parameter, values: Sequence[Any]) -> Any:
        return _single(param, values)

    return cloup.option(*flags, metavar=metavar, help=help, multiple=True, callback=one, **details)


def together(*decorators: Decorator) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def target_option(*, multiple: bool = False, default: str = "x86, this computer") -> Decorator:
    """The value is None, or (), when no target is named. `default` is only for the help."""
    text = "A chip, a board or a core from `tmbench targets`, or your own TOML file."
    text += f" Default: {default}." if default else ""
    details: dict[str, Any] = {"metavar": "TARGET", "shell_complete": complete_target}
    if multiple:
        return cloup.option(
            "--target", "-t", multiple=True, help=f"{text} May be repeated.", **details
        )
    return single_option("--target", "-t", help=text, **details)


(name_option,) = options_of(Job, only=("name",))
kernels_option = together(*options_of(CompilerOptions, only=("kernels",)))
input_options = together(*options_of(InputOptions))
simulator_options = together(*options_of(SimulatorOptions))


def given(values: Values, *groups: type[Options]) -> dict[str, Any]:
    """The settings that the command line gave, out of those of `groups` (by default, a job)."""
    names = settings_of(*(groups or (Job,)))
    return {
        name: value
        for name, value in values.items()
        if name in names and value is not None and value is not False
    }


def make_job(model: object, target: str | None, values: Values) -> Job:
    """Values that are not a job's are ignored."""
    named: dict[str, Any] = {} if target is None else {"target": target}
    return Job(model=str(model), **named, **given(values))
