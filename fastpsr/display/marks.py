"""The marks on a figure and the name of the pooled trials, in a table and in a report alike."""

from fastpsr.errors import listed

FEW_MARK = "*"  # it rests on few errors
CLEAR_MARK = "†"  # a paired interval excludes 0
RAW_MARK = "‡"  # it is an actual cost of scores that look uncalibrated

POOLED = "(pooled)"


def group_title(value: str | None) -> str:
    """None is all the trials. A value that could be taken for that, or for nothing, is quoted."""
    if value is None:
        return POOLED
    return listed([value]) if value.strip() in ("", POOLED) else value
