"""How `--help` is laid out. It shows a copy of a command, so none of this touches the parsing."""

from copy import copy
from typing import Any

from typer.core import TyperCommand, TyperGroup

from fastpsr.cli.options import GENERAL

# These panels follow a command's own, in this order. Each is known by the start of its title.
SHARED_PANELS = "Operating", "Files", "Scores", "Embeddings", "Columns", "Matrices", GENERAL
_FIRST_IN_PANEL = "output", "model", "key", "tar", "non", "where"


class Program(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        TyperGroup.format_help(_laid_out(self, ctx), ctx, formatter)


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        TyperCommand.format_help(_laid_out(self, ctx), ctx, formatter)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """As in 'MODEL [INPUT...] [OPTIONS]'. Each release of Typer has marks of its own."""
        arguments = [each for each in self.params if each.param_type_name == "argument"]
        names = [f"{each.metavar}" if each.required else f"[{each.metavar}]" for each in arguments]
        return [*names, "[OPTIONS]"]


def _laid_out(command: Any, ctx: Any) -> Any:
    """A copy with its options in order, and without Python's names for their types."""
    parameters = [copy(each) for each in command.get_params(ctx)]
    for each in parameters:
        if each.param_type_name == "argument":
            each.display_type_rich = lambda ctx: None  # Typer has no option to hide <list[str]>
        elif each.is_flag:
            each.metavar = ""
        elif all(flag.startswith("--") for flag in each.opts):
            each.opts = each.opts[:1]  # and not its other spellings
        if "--help" in each.opts and isinstance(command, Command):
            each.rich_help_panel = GENERAL
    shown = copy(command)
    shown.params = sorted(parameters, key=_place)
    shown.add_help_option = False  # it is among those already
    return shown


def _place(parameter: Any) -> tuple[int, int]:
    title = getattr(parameter, "rich_help_panel", None) or ""
    panel = next((i for i, start in enumerate(SHARED_PANELS) if title.startswith(start)), -1)
    if parameter.param_type_name == "option" and parameter.name in _FIRST_IN_PANEL:
        return panel, _FIRST_IN_PANEL.index(parameter.name)
    return panel, len(_FIRST_IN_PANEL)
