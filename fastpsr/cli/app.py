"""The program that the commands belong to."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from itertools import takewhile
from typing import Annotated, Any

import typer

import fastpsr
from fastpsr.cli.terminal import show
from fastpsr.errors import InputError
from fastpsr.support.threads import takes_threads

app = typer.Typer(
    help="Calibrate a detector's scores into log-likelihood ratios, and measure how good they are.",
    epilog="Start with: fastpsr demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def examples(*lines: str) -> str:
    return "\n\n".join(["Examples:", *(f"fastpsr {line}" for line in lines)])


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the command the dataclass."""
    declared = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in declared.items() if is_dataclass(p.annotation)
    }
    flat = [
        each.replace(kind=each.KEYWORD_ONLY)
        for name, parameter in declared.items()
        for each in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [parameter]
        )
    ]

    @takes_threads
    @wraps(command)
    def run(**given: Any) -> None:
        made = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**made, **given)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def refuse_repeats(arguments: list[str]) -> None:
    """Typer would keep only the last of '--by a --by b', without a word."""
    flags = [
        word.partition("=")[0] for word in takewhile("--".__ne__, arguments) if word[:1] == "-"
    ]
    flags = ["--output" if flag == "-o" else flag for flag in flags]
    if len(set(flags)) == len(flags):
        return
    commands: Any = getattr(typer.main.get_command(app), "commands", {})
    for parameter in commands[arguments[0]].params if arguments[0] in commands else ():
        if not parameter.multiple and sum(map(flags.count, parameter.opts)) > 1:
            raise InputError(
                f"{parameter.opts[0]} is given twice. Give it once; several columns go in one "
                "list, with commas."
            )


def _version(asked: bool) -> None:
    if asked:
        show(f"fastpsr {fastpsr.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_version)
    ] = False,
) -> None:
    pass
