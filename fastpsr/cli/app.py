"""The Typer app, and the `command` decorator, which adds what every command needs."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import is_dataclass
from functools import cache
from inspect import Parameter, Signature, cleandoc, signature
from itertools import takewhile
from typing import Annotated, Any, TypeVar

import typer

import fastpsr
from fastpsr.cli.config import Config, ConfigurableCommand
from fastpsr.cli.head_start import head_start
from fastpsr.cli.help import Program
from fastpsr.cli.options import Json, Output, OutputOrPipe, Protocol, Scheduler, Threads
from fastpsr.cli.reading import Inputs
from fastpsr.cli.terminal import Result, emit, show, show_aside, working
from fastpsr.errors import InputError
from fastpsr.support.atomic import check_output
from fastpsr.support.pipes import check_pipe, is_pipe
from fastpsr.support.threads import thread_limit

Function = TypeVar("Function", bound=Callable[..., Result])

_OTHER_INPUTS = "model", "protocol", "asv", "asv_key", "notes"

app = typer.Typer(
    cls=Program,
    help="Calibrate a detector's scores into log-likelihood ratios, and measure how good they are.",
    epilog="Start with `fastpsr demo`. For options and examples, add --help to a command.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def command(panel: str, *examples: str) -> Callable[[Function], Function]:
    """Make a function into the command that its `examples` begin with, listed under `panel`.

    Its docstring is the help and its parameters are the options. A dataclass stands for all its
    fields. A parameter `executor` stands for `--scheduler`, and receives that cluster's client.
    An `Output` is checked against the `Inputs` and the `model` before any work is done. So is an
    `OutputOrPipe`, and where that is a pipe the `Result` is printed on standard error.

    Every command gains `--config`, `--threads` and `--json`, runs with notes, warnings and
    progress on standard error, and has its `Result` printed.
    """

    def register(function: Function) -> Function:
        declared = signature(function).parameters
        output = declared.get("output")
        options = _options_of(function) | _options_of(_common)

        def run(**given: Any) -> None:
            with thread_limit(given["threads"]):
                arguments = _arguments_for(function, given)
                piped = _check_output(output, given) if output else False
                terms = Protocol(given.get("protocol"), terms=given.get("terms")).words
                ahead = head_start() if name == "evaluate" else nullcontext()
                with ahead, working(given.get("scheduler"), terms) as client:
                    if "executor" in declared:
                        arguments["executor"] = client
                    result = function(**arguments)
            if piped:
                show_aside(result)
            else:
                show(result, as_json=given["as_json"])

        run.__signature__ = Signature(list(options.values()))  # type: ignore[attr-defined]
        run.__annotations__ = {name: option.annotation for name, option in options.items()}
        shown = "\n\n".join(["Examples:", *(f"fastpsr {line}" for line in examples)])
        name, about = examples[0].split()[0], f"{cleandoc(function.__doc__ or '')}\n\n{shown}"
        app.command(name, cls=ConfigurableCommand, help=about, rich_help_panel=panel)(run)
        return function

    return register


def _check_output(output: Parameter, given: dict[str, Any]) -> bool:
    """Refuse an output that cannot be written, and say whether it is a pipe."""
    path = given["output"]
    if output.annotation not in (Output, OutputOrPipe) or path == output.default:
        return False
    named: list[Any] = Inputs(**_arguments_for(Inputs, given)).protected
    for value in map(given.get, _OTHER_INPUTS):
        named += value if isinstance(value, list) else [value]
    inputs = [name for name in named if name]
    if output.annotation is Output or not is_pipe(path):
        check_output(path, inputs)
        return False
    if given["as_json"]:
        raise InputError(f"--json cannot go with -o {path}, which is a pipe. Give -o a file name.")
    check_pipe(path, inputs)
    return True


def _common(config: Config = None, threads: Threads = None, as_json: Json = False) -> None:
    """The options of every command."""


def _options_of(function: Callable[..., object]) -> dict[str, Parameter]:
    """The parameters as Typer must see them, with each dataclass's fields in its place."""
    options: dict[str, Parameter] = {}
    for name, parameter in signature(function).parameters.items():
        option = parameter.replace(kind=Parameter.KEYWORD_ONLY)
        if is_dataclass(option.annotation):
            options |= _options_of(parameter.annotation)
        elif name == "executor":
            options["scheduler"] = option.replace(name="scheduler", annotation=Scheduler)
        else:
            options[name] = option
    return options


def _arguments_for(function: Callable[..., object], given: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `_options_of`: each dataclass is made from the values of its fields."""
    arguments = {}
    for name, parameter in signature(function).parameters.items():
        group = parameter.annotation
        if isinstance(group, type) and is_dataclass(group):
            arguments[name] = group(**_arguments_for(group, given))
        elif name != "executor":
            arguments[name] = given[name]
    return arguments


@cache
def program() -> Any:
    """The parser of all the commands, which takes Typer a while to build."""
    return typer.main.get_command(app)


def refuse_repeats(arguments: list[str]) -> None:
    """Typer would keep only the last of '--by a --by b', without a word."""
    words = takewhile(lambda word: word != "--", arguments)
    flags = [word.partition("=")[0] for word in words if word.startswith("-")]
    parser = program().commands.get(arguments[0]) if arguments else None
    if parser is None:  # which Typer will report
        return
    for parameter in parser.params:
        if not parameter.multiple and sum(map(flags.count, parameter.opts)) > 1:
            raise InputError(
                f"{parameter.opts[0]} is given twice, and this command takes one. If it names "
                "columns, list them with commas."
            )


def _version(asked: bool) -> None:
    if asked:
        emit(f"fastpsr {fastpsr.__version__}")
        raise typer.Exit


Version = Annotated[bool, typer.Option("--version", help="Print the version.", callback=_version)]


@app.callback()
def _top(version: Version = False) -> None:
    pass
