"""The program that the commands belong to."""

from itertools import takewhile
from typing import Annotated, Any

import typer

import fastpsr
from fastpsr.cli.terminal import show
from fastpsr.errors import InputError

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
