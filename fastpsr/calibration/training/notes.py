"""How a fit's warnings name its inputs and its groups."""

from collections.abc import Mapping, Sequence

from fastpsr.errors import listed


def input_names(systems: int, quality: Sequence[str] = ()) -> list[str]:
    """The systems by number, and then the quality measures by name."""
    numbered = [f"system {number + 1}" for number in range(systems)]
    return numbered + [f"the quality measure {listed([name])}" for name in quality]


def of_groups(by: Sequence[str], notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Each of the groups' warnings once, led by the values of `by` for which it holds."""
    values: dict[str, dict[str, None]] = {}
    for value, own in notes.items():
        for note in own:
            values.setdefault(note, {})[value] = None
    if not by:
        return list(values)
    return [f"for {','.join(by)} = {listed(own)}, {note}" for note, own in values.items()]
