"""Labels that follow from two ids, which are equal in a target trial."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Mask
from fastpsr.engine.fields import is_missing
from fastpsr.io import arrow, names
from fastpsr.io.sheets import Batch, Sheet, encode
from fastpsr.trials.labels import BONA_FIDE_WORDS

_LABELS = "false", "true", "spoof", ""
# bob.bio writes 'attack' or 'attack/print'.
_ATTACK_ID = re.compile(r"(?i)(attack|spoof)([^a-z].*)?")


def labels_of_ids(sheet: Sheet, batch: Batch, columns: tuple[str, ...]) -> pa.Array:
    """'true' where the ids are equal and 'false' where not, but 'spoof' for an attack.

    bob.bio marks one by the probe's id or, in CSV, by its type. It may have its victim's id.
    Two empty ids say nothing, so that trial's label is empty too.
    """
    first, second = (arrow.as_text(batch.column(name)) for name in columns)
    codes = _as_mask(pc.equal(first, second)).astype(np.int8)
    is_empty = arrow.to_numpy(pc.binary_length(first)) == 0
    codes[is_empty & (codes == _LABELS.index("true"))] = _LABELS.index("")
    for ids in (first, second):
        may_be_attack = pc.match_substring_regex(ids, "(?i)^(attack|spoof)")
        if pc.any(may_be_attack).as_py():  # which spares most files the coding
            values, which = encode(ids)
            is_attack = np.array([bool(_ATTACK_ID.fullmatch(value)) for value in values])
            codes[is_attack[which]] = _LABELS.index("spoof")
    for name in names.matching(names.ATTACK_TYPE, sheet.names):
        values, which = encode(batch.column(name))
        is_attack = np.array([_names_an_attack(value) for value in values], bool)
        codes[is_attack[which]] = _LABELS.index("spoof")
    return pa.DictionaryArray.from_arrays(arrow.from_numpy(codes), arrow.from_texts(_LABELS))


def _names_an_attack(attack_type: str) -> bool:
    return not is_missing(attack_type) and attack_type.lower() not in BONA_FIDE_WORDS


def _as_mask(booleans: pa.Array) -> Mask:
    return arrow.to_numpy(booleans.cast(pa.uint8())).astype(bool)
