"""`--config FILE.toml`, whose entries become the defaults of a command's options.

All that is known of an option comes from its declaration, so a new flag needs nothing here. Its
placeholder in `--help` says what it takes: FILE is a path, COLS|FILE is one only if there is such
a file, and a plural such as COLS is a list with commas.
"""

import glob
import os
import re
from contextlib import suppress
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

from fastpsr.cli.help import Command
from fastpsr.cli.options import GENERAL, text
from fastpsr.errors import InputError, listed
from fastpsr.support.toml_files import read_toml

Config = Annotated[
    str | None,
    text("FILE", "Read options from this TOML file. --no-NAME leaves one of them out.", GENERAL),
]

_PATH = re.compile(r"\b(FILE|DIR|INPUT|MODEL|DEV|TEST|OUT)\b")
_LIST = re.compile(r"S\b|,")
_KALDI_PREFIX = re.compile(r"((ark|scp)(,[a-z]+)*:)?")


class ConfigurableCommand(Command):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = list(takewhile(lambda word: word != "--", args))
        path = _config_in(words)
        if path is None:
            return super().parse_args(ctx, args)
        defaults = _defaults(path, ctx.parent.command.commands, ctx.info_name)
        flags = {flag for each in self.params for flag in (*each.opts, *each.secondary_opts)}
        for key, parameter in _by_key(self).items():
            if (off := f"--no-{key}") in words and off not in flags:
                defaults.pop(parameter.name, None)
                args = [word for word in args if word != off]
        ctx.default_map = defaults
        rest = super().parse_args(ctx, args)
        for parameter in _by_key(self).values():
            name = parameter.name
            if parameter.nargs == -1 and not ctx.params[name] and name in defaults:
                ctx.params[name] = defaults[name]  # Typer takes no INPUT for an empty list of them
            if _PATH.search(parameter.metavar or ""):
                _protect(path, ctx.params[name])
        return rest


def _config_in(words: list[str]) -> str | None:
    for word, following in zip(words, [*words[1:], None], strict=False):
        flag, equals, value = word.partition("=")
        if flag == "--config":
            return value if equals else following
    return None


def _protect(config: str, paths: Any) -> None:
    """Refuse any path that is the config file. Inputs count too, so outputs need not be known."""
    for path in paths if isinstance(paths, list | tuple) else [paths]:
        is_same = False
        with suppress(OSError):
            is_same = bool(path) and Path(path).samefile(config)
        if is_same:
            raise InputError(
                f"{path} is the --config file, which no output may replace and no other option "
                "may name. Choose another file."
            )


def _by_key(command: Any) -> dict[str, Any]:
    """A command's options and arguments, by each name that a file may use for them."""
    return {
        name.removeprefix("--"): parameter
        for parameter in command.params
        for name in parameter.opts
        if parameter.name != "config" and not re.fullmatch("-.", name)
    }


def _defaults(path: str, commands: dict[str, Any], running: str) -> dict[str, Any]:
    """The values for one command. The keys of all are checked, so a slip shows on the first run."""
    entries = read_toml(path)
    keys = {name: _by_key(command) for name, command in commands.items()}
    tables = {name: entries.pop(name) for name in keys if isinstance(entries.get(name), dict)}
    any_command = {key: each for own in keys.values() for key, each in own.items()}
    folder = Path(path).parent if Path(path).is_file() else Path()  # a pipe has no folder
    try:
        shared = _checked(entries, any_command, "no command has an option", list(keys))
        tables = {
            name: _checked(table, keys[name], f"`{name}` has no option", [])
            for name, table in tables.items()
        }
        own = keys[running]
        given = [*shared.items(), *tables.get(running, {}).items()]
        last = {own[key].name: (key, value) for key, value in given if key in own}
        return {name: _value(own[key], key, value, folder) for name, (key, value) in last.items()}
    except InputError as error:
        raise InputError(f"in {path}, {error}") from None


def _checked(
    entries: dict[str, Any], known: dict[str, Any], unknown: str, tables: list[str]
) -> dict[str, Any]:
    """The entries under the flags' own spelling, with hyphens."""
    checked: dict[str, Any] = {}
    for written, value in entries.items():
        key = written.replace("_", "-")
        if key not in known:
            names = tables if isinstance(value, dict) and tables else list(known)
            if close := get_close_matches(key[:100].lower(), names, 1):
                shown = f"the table [{close[0]}]" if names is tables else repr(close[0])
                way = f"Did you mean {shown}?"
            else:
                way = "The keys are the flags in `fastpsr COMMAND --help`, without their dashes."
            raise InputError(f"{unknown} {listed([written])}. {way}")
        if any(known[other].name == known[key].name for other in checked):
            raise InputError(f"{key} is given twice, in two spellings. Keep one.")
        checked[key] = value
    return checked


def _value(parameter: Any, key: str, value: Any, folder: Path) -> Any:
    """A TOML value, in the form that the parser would get from the command line."""
    if getattr(parameter, "is_flag", False):
        if not isinstance(value, bool):
            raise InputError(f"{key} is a switch. Write {key} = true or {key} = false.")
        return value
    items, placeholder = value if isinstance(value, list) else [value], parameter.metavar or ""
    if not all(type(item) in (str, int, float) and "\0" not in str(item) for item in items):
        raise InputError(
            f"{key} takes a text or a number, as on the command line. Write it as "
            f'{key} = "{placeholder}".'
        )
    texts = list(map(str, items))
    is_repeatable = parameter.multiple or parameter.nargs == -1
    if not is_repeatable and _LIST.search(placeholder):
        texts = [",".join(texts)]
    if not is_repeatable and len(texts) != 1:
        raise InputError(
            f"{key} has {len(texts)} values, and this command takes one. Give it one, under the "
            "command's own table if other commands need the list."
        )
    if _PATH.search(placeholder):
        texts = [_relative_to(folder, each, placeholder) for each in texts]
    return texts if is_repeatable else texts[0]


def _relative_to(folder: Path, value: str, placeholder: str) -> str:
    """An option's value, with the folder before each path in it."""
    parts = [value] if _is_file(folder, value) else value.split(",")
    # A file in the working folder counts too, so that it cannot be read in place of a missing one.
    are_files = all(_is_file(folder, part) or _is_file(Path(), part) for part in parts)
    if "|" in placeholder:
        ending = placeholder.partition("FILE")[2]
        if not (value.lower().endswith(ending) if ending else are_files):
            return value
    if are_files:
        return ",".join(_within(folder, part) for part in parts)
    prefix = re.match(r"([^=/\\]*=)?" if "NAME=" in placeholder else _KALDI_PREFIX, value)
    assert prefix
    return prefix[0] + _within(folder, value[prefix.end() :])


def _within(folder: Path, path: str) -> str:
    if path in ("", "-"):
        return path
    path = os.path.expanduser(path)  # noqa: PTH111  # Path would rewrite the NAME of FILE:NAME
    if folder == Path():
        return path
    is_glob = glob.has_magic(path) and not _is_file(folder, path)
    return os.path.join(glob.escape(str(folder)) if is_glob else folder, path)  # noqa: PTH118


def _is_file(folder: Path, path: str) -> bool:
    """Whether it is a file's name, perhaps with `:NAME` after it or `{set}` in it."""
    for name in (path, path.rpartition(":")[0]):
        whole = os.path.join(folder, os.path.expanduser(name))  # noqa: PTH111, PTH118
        pattern = glob.escape(whole).replace("{set}", "*")
        if any(map(os.path.isfile, glob.iglob(pattern))):  # noqa: PTH207
            return True
    return False
