"""Delimited text, which is whatever no other format recognises."""

from fastpsr.formats.base import Format, Request
from fastpsr.sheets.sheet import Sheet
from fastpsr.sheets.text.sheet import text_sheet


def _open(request: Request) -> Sheet:
    return text_sheet(request.text(), request.hints)


FORMAT = Format(lambda _: True, _open, is_text=True, is_general=True)
