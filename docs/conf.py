"""Sphinx's settings, and the directives that make the reference from the code."""

import importlib
import inspect
import re
from collections.abc import Iterator
from typing import Any

from docutils.parsers.rst import Directive
from sphinx.application import Sphinx

import fastpsr
import fastpsr.cli.commands
from fastpsr.cli.app import program
from fastpsr.cli.help import SHARED_PANELS
from fastpsr.notes.kinds import KINDS
from fastpsr.notes.terms import DETECTION

project, release = "fastpsr", fastpsr.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
html_theme, html_title = "furo", "fastpsr"
html_show_copyright = html_copy_source = False
smartquotes = False  # which would turn --flag into a dash
default_role = "literal"
autodoc_mock_imports = ["torch"]
autodoc_typehints = "none"  # the docstrings give the types in words
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"


class _Generated(Directive):
    """Its place is taken by the Markdown of `lines`."""

    optional_arguments = 3

    def lines(self) -> Iterator[str]:
        raise NotImplementedError

    def run(self) -> list[Any]:
        renderer = self.state._renderer
        renderer.nested_render_text("\n".join(self.lines()), self.lineno)
        return []


class Commands(_Generated):
    """Each command with its own options, and then the options that several share."""

    def lines(self) -> Iterator[str]:
        shared: dict[str, dict[str, str]] = {}
        for name, command in program().commands.items():
            about, _, examples = command.help.partition("Examples:")
            yield from (f"## {name}", "", _text(inspect.cleandoc(about)), "")
            yield from ("```text", *filter(None, map(str.strip, examples.splitlines())), "```", "")
            own, panels = [], {}
            for option in command.params:
                panel = getattr(option, "rich_help_panel", None) or ""
                if panel.startswith(SHARED_PANELS):
                    shared.setdefault(panel, {}).setdefault(option.name, _row(option))
                    panels.setdefault(panel, []).append(f"`{option.opts[0]}`")
                else:
                    own.append(_row(option))
            yield from _table(own)
            links = (f"[{title}](#{_anchor(title)})" for title in panels)
            yield from (f"It also takes options from: {'; '.join(links)}.", "")
        for title, rows in shared.items():
            yield from (f"## {title}", "", *_table(list(rows.values())))


class WarningKinds(_Generated):
    def lines(self) -> Iterator[str]:
        yield from ("| Kind | Message |", "|---|---|")
        for kind, sentences in sorted(KINDS.items()):
            text = re.sub(r"\{(\w+)[^}]*\}", _field, " ".join(sentences))
            yield f"| `{kind}` | {_text(text)} |"


class Public(_Generated):
    """A module's public "functions", "classes" or "errors"."""

    def lines(self) -> Iterator[str]:
        from sphinx.ext.autodoc.mock import mock

        name, *kinds = self.arguments
        with mock(autodoc_mock_imports):
            module = importlib.import_module(name)
        names = sorted(module.__all__, key=str.lower)
        if kinds == ["functions"]:  # a list to jump from
            own = (each for each in names if inspect.isfunction(getattr(module, each)))
            yield from (", ".join(f"{{py:func}}`~{name}.{each}`" for each in own), "")
        yield "```{eval-rst}"
        for each in names:
            value = getattr(module, each)
            if inspect.isfunction(value) and "functions" in kinds:
                yield from (f".. autofunction:: {name}.{each}", "")
            elif (
                inspect.isclass(value)
                and ("errors" if issubclass(value, Exception) else "classes") in kinds
            ):
                yield from (f".. autoclass:: {name}.{each}", *_members(value), "")
        yield "```"


def _members(kind: type) -> list[str]:
    """Its own methods and those of fastpsr's base classes. The docstring has the attributes."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("fastpsr")]
    names = {name for base in ours for name in vars(base) if not name.startswith("_")}
    methods = sorted(name for name in names if _is_own_method(getattr(kind, name, None)))
    return [f"   :members: {', '.join(methods)}"] if methods else []


def _is_own_method(value: object) -> bool:
    return inspect.isroutine(value) and value.__module__.startswith("fastpsr")


def _row(option: Any) -> str:
    names = [option.opts[0], *option.secondary_opts] if option.param_type_name == "option" else []
    value = "" if getattr(option, "is_flag", False) else option.metavar or ""
    spelt = f"{', '.join(names)} {value}".strip().replace("|", "\\|")
    return f"| `{spelt}` | {_text(option.help or '')} |"


def _table(rows: list[str]) -> list[str]:
    return ["| Option | Meaning |", "|---|---|", *rows, ""] if rows else []


def _field(found: re.Match[str]) -> str:
    return DETECTION.words.get(found[1], f"{{{found[1]}}}")


def _text(text: str) -> str:
    return re.sub(r"[\\*_\[\]<>|]", r"\\\g<0>", text)


def _anchor(title: str) -> str:
    return re.sub(r"[^\w ]", "", title.lower()).replace(" ", "-")


def setup(app: Sphinx) -> None:
    app.add_directive("commands", Commands)
    app.add_directive("warning-kinds", WarningKinds)
    app.add_directive("public", Public)
