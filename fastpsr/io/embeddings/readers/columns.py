"""Which of the values that lie beside the vectors are their ids, and which their speakers."""

import re
from collections.abc import Mapping, Sequence

from fastpsr.errors import InputError, listed
from fastpsr.io.names import RECORDING_WORDS, SPEAKER_WORDS, canonical, matching
from fastpsr.io.sheets import distinct_names

ID = re.compile(rf"ids?|keys?|({RECORDING_WORDS})(s|_?(id|name|key)s?)?")
_LIKE_ID = re.compile(r"names?|paths?|(file|wav|model)(s|_?(id|name|path)s?)?")
_SPEAKER = re.compile(rf"({SPEAKER_WORDS})(s|_?(id|name|label)s?)?")


def under_header(columns: list[list[str]]) -> tuple[list[str] | None, list[str] | None]:
    """The ids and the speakers of a table whose first row names them, without that row."""
    header = [column[0] for column in columns if column]

    def below(titles: tuple[str, ...]) -> list[str] | None:
        return columns[header.index(titles[0])][1:] if len(titles) == 1 else None

    ids = matching(ID, header) or matching(_LIKE_ID, header)
    return below(ids), below(matching(_SPEAKER, header))


def ids_and_columns(
    name: str, columns: Mapping[str, list[str]], texts: Sequence[str], index: Sequence[str] = ()
) -> tuple[list[str] | None, dict[str, list[str]]]:
    """The ids, if there are any, and the other columns under their canonical names.

    `texts` names the columns that are not numbers, and `index` those of a data frame's index.
    """
    speakers = matching(_SPEAKER, list(columns))
    others = [title for title in columns if title not in speakers]
    row_numbers = [t for t in index if t.startswith("__index_level_") and t not in texts]
    distinct = [t for t in others if len(set(columns[t])) == len(columns[t])]
    from_surest = (
        [t for t in others if matching(ID, [t]) or (t in index and t not in row_numbers)],
        matching(_LIKE_ID, distinct) or matching(_LIKE_ID, others),
        [t for t in distinct if t in texts],
        [t for t in distinct if t in row_numbers],
    )
    chosen = next(filter(None, from_surest), ())
    if len(chosen) > 1:
        raise InputError(
            f"in {name}, each of {listed(chosen)} could be the ids. Call the right one 'id', and "
            "rename or leave out the rest."
        )
    kept = [title for title in columns if title not in (*chosen, *row_numbers)]
    titles = ["speaker" if (title,) == speakers else canonical(title) for title in kept]
    rest = {new: columns[old] for new, old in zip(distinct_names(titles), kept, strict=True)}
    return (columns[chosen[0]] if chosen else None), rest
