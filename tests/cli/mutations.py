"""Seeded changes to tables and model files, and plain readings of both. None imports fastpsr."""

import gzip
import json
import re
from functools import reduce
from itertools import dropwhile
from operator import getitem
from typing import NamedTuple

import numpy as np

ODD_TEXTS = [
    *["", " ", "0", "1", "-1", "2", "0.5", "1e-320", "1e308", "1e400", "9" * 400, "nan", "-inf"],
    *["1,5", "1.2.3", "0x10", "1_0", "--", "NA", "x", "é", "٣", "\x1b[2J", "x" * 300, "a=b", "a,b"],
    *["(", "[", "*", "%s", "{0}", '"', "'", "#", "\\", ":", ",", "=", "$a$", "1:0:1", "1,1e-300"],
]
ODD_VALUES = [None, True, 0, -1, 0.5, 1e308, 10**400, float("nan"), "", "x", [], [1, 2], [[]], {}]
ODD_BYTES = b"\0\t\n\r \"#',-.05;e|\x80\xe9\xff"
WORDS = dict.fromkeys(["target", "tar", "1"], True)
WORDS |= dict.fromkeys(["nontarget", "non", "0", "-1"], False)
NUMBER = r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|nan)"


class Table(NamedTuple):
    names: list[str]
    rows: list[list[str]]
    gap: str
    has_header: bool

    def lines(self):
        return [self.gap.join(row) for row in [self.names] * self.has_header + self.rows]

    def encoded(self):
        return "".join(line + "\n" for line in self.lines()).encode()


def saved_otherwise(table, rng):
    """The same table, as another program might have saved it."""

    def changed(rows, name, change):
        if name not in table.names:
            return rows
        at = table.names.index(name)
        return [[*row[:at], change(row[at]), *row[at + 1 :]] for row in rows]

    rows = rng.sample(table.rows, len(table.rows)) if rng.random() < 0.5 else table.rows
    rows = changed(rows, "label", rng.choice([str, str.upper, str.title]))
    spelling = rng.choice(["{}", "{:+}", "{:.6f}", "{:.8E}"])
    rows = changed(rows, "score", lambda cell: spelling.format(float(cell)))
    gap = rng.choice([",", ";", "\t", "|"] if table.has_header else [" ", "\t", "   "])
    if gap == ";" and rng.random() < 0.5:
        rows = changed(rows, "score", lambda cell: cell.replace(".", ","))
    if table.has_header and rng.random() < 0.3:
        rows = [[f'"{cell}"' for cell in row] for row in rows]
    lines = table._replace(rows=rows, gap=gap).lines()
    for _ in range(rng.randrange(3)):
        lines.insert(rng.randrange(len(lines) + 1), rng.choice(["", "# checked"]))
    newline = rng.choice(["\n", "\r\n", "\r"])
    text = newline.join(lines) + rng.choice(["", newline])
    data = text.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "utf-32"]))
    return gzip.compress(data) if rng.random() < 0.2 else data


def damaged_table(table, rng):
    """One cell, line or byte is wrong. The first and the last rows get more than their share."""
    rows = [list(row) for row in table.rows]
    at = rng.choice([0, len(rows) - 1, rng.randrange(len(rows)), rng.randrange(len(rows))])
    column = rng.randrange(len(table.names))
    match rng.randrange(9):
        case 0 | 1:
            rows[at][column] = rng.choice(ODD_TEXTS)
        case 2:
            rows[at][column] = rng.choice(rows)[column]
        case 3:
            rows[at][column : column + 1] = rng.choice([[], [rows[at][column]] * 2])
        case 4:
            rows[at : at + 1] = rng.choice([[], [rows[at]] * 2, [table.names, rows[at]]])
        case 5:
            del rows[at:]
        case _:
            return damaged_bytes(table.encoded(), rng)
    return table._replace(rows=rows).encoded()


def damaged_bytes(data, rng):
    at = rng.choice([rng.randrange(40), rng.randrange(len(data)), rng.randrange(len(data))])
    byte = bytes([rng.choice(ODD_BYTES)])
    before, after = data[:at], data[at + 1 :]
    return rng.choice([before, before + after, before + byte + after, before + byte + data[at:]])


def read_rows(data, table):
    """Each row by the table's names, or None unless all are whole. A row has a digit."""
    lines = [line for line in data.decode("latin-1").split("\n") if line.strip()]
    lines = dropwhile(lambda line: not re.search("[0-9]", line), lines[table.has_header :])
    rows = [line.split(table.gap.strip(" ") or None) for line in lines if line[0] != "#"]
    width = len(table.names)
    rows = [row if any(row[width:]) else row[:width] for row in rows]  # delimiters may trail
    if any(len(row) != width for row in rows):
        return None
    return [dict(zip(table.names, map(str.strip, row), strict=True)) for row in rows]


def hides_a_trial(data):
    """Whether damage has made a comment of a row."""
    return re.search(rb"(?m)^#.*[0-9]", data) is not None


def read_scores(rows):
    if rows is None or not all(re.fullmatch(NUMBER, row["score"]) for row in rows):
        return None
    return np.array([float(row["score"]) for row in rows])


def read_labels(rows):
    if rows is None or not all(row["label"] in WORDS for row in rows):
        return None
    return np.array([WORDS[row["label"]] for row in rows])


def joined(scores, key):
    """The key's rows with their scores, or None unless each trial is in it once and has one."""
    if scores is None or key is None:
        return None
    found = {}
    for row in scores:
        found.setdefault((row["enrol"], row["test"]), []).append(row)
    ids = [(row["enrol"], row["test"]) for row in key]
    if len(set(ids)) < len(ids) or any(len(found.get(each, [])) != 1 for each in ids):
        return None
    return [row | found[each][0] for row, each in zip(key, ids, strict=True)]


def model_saved_otherwise(document, rng):
    entries = [*document.items(), ("remark", "for café")]
    rng.shuffle(entries)
    text = json.dumps(dict(entries), indent=rng.choice([None, 1, "\t"]), ensure_ascii=False)
    text = text.replace("\n", rng.choice(["\n", "\r\n"]))
    return text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))


def damaged_model(document, rng):
    """One entry at any depth is lost or odd, or one byte is."""
    text = json.dumps(document)
    if rng.random() < 0.2:
        return damaged_bytes(text.encode(), rng)
    document = json.loads(text)
    path, entry = [], document
    while entry and isinstance(entry, dict | list) and (not path or rng.random() < 0.6):
        path.append(rng.choice(list(entry) if isinstance(entry, dict) else range(len(entry))))
        entry = entry[path[-1]]
    holder = reduce(getitem, path[:-1], document)
    if rng.random() < 0.25:
        del holder[path[-1]]
    else:
        holder[path[-1]] = rng.choice(ODD_VALUES)
    return json.dumps(document).encode()


def read_llrs(data, rows):
    """What a model file makes of the rows' scores, or None if it does not plainly say."""

    def llr(model, row):
        score = -float(row["score"]) if model["reverse"] else float(row["score"])
        if model["kind"] == "conditional":
            return llr(model["models"].get(row["sex"]) or model["fallback"], row)
        if model["kind"] == "pav":
            return np.interp(score, model["knots"], model["llrs"])
        (weight,) = np.ravel(model["weights"]).tolist()
        return weight * score + model["offset"]

    try:
        model = json.loads(data)
        llrs = np.array([llr(model, row) for row in rows], float)
        bounds = model.get("elub")
        return llrs.clip(bounds["low"], bounds["high"]) if bounds else llrs
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        return None
