import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import fastpsr
from fastpsr import InputError, load
from tests.samples import LABELS, ROWS, SCORES, check, contents, expected, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")
DOUBLE = fastpsr.AffineModel([2], 0)
HEADER = ["model", "test", "score", "label"]
NO_RESULT = rb"</f><v ?/>|</f><v></v>"
TRIALS = [[row["e"], row["t"], float(row["s"]), row["word"]] for row in ROWS]


def workbook(name, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)  # with its first worksheet empty
    return name


def edit(name, pattern, replacement):
    """Change the XML, to what other programs write."""
    with zipfile.ZipFile(name) as old:
        members = {member: old.read(member) for member in old.namelist()}
    assert any(re.search(pattern, data) for data in members.values())
    with zipfile.ZipFile(name, "w") as new:
        for member, data in members.items():
            new.writestr(member, re.sub(pattern, replacement, data))
    return name


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, *TRIALS],
        TRIALS,
        [[], ["Validation of 2024, second run"], [], HEADER, *TRIALS[:9], [], *TRIALS[9:], []],
        [[None, None, *row] for row in [HEADER, *TRIALS]],
        [HEADER, *([*row[:2], str(row[2]), row[3] == "target"] for row in TRIALS)],
        [[*HEADER, "note"], *([*row, '# a "b",\tc\nd'] for row in TRIALS[:5]), *TRIALS[5:]],
    ],
    ids=["plain", "no header", "titles", "margin", "text and booleans", "odd notes"],
)
def test_a_worksheet_is_read_as_people_lay_it_out(rows):
    check(workbook("s.xlsx", trials=rows))


def test_numeric_ids_match_those_of_a_text_file():
    numbered = [[10**14 + i, i, score] for i, score in enumerate(SCORES.tolist())]
    book = openpyxl.load_workbook(workbook("s.xlsx", s=[["model", "test", "score"], *numbered]))
    for cell in book["s"]["B"]:
        cell.number_format = "0000"
    book.save("s.xlsx")
    check("s.xlsx", key=write("k", "100000000000{i:03} {i:04} {word}", shuffled=True))


def test_worksheets_as_scores_key_and_meta():
    workbook(
        "b.xlsx",
        scores=[row[:3] for row in [HEADER, *TRIALS]],
        key=[[*row[:2], row[3]] for row in [HEADER, *TRIALS[::-1]]],
        people=[["Speakers"], ["speaker", "sex"], *([f"spk{i}", "fm"[i % 2]] for i in range(12))],
    )
    with pytest.raises(InputError, match=r"'scores', 'key', 'people'.*b\.xlsx:NAME"):
        load("b.xlsx")
    with pytest.raises(InputError, match="no worksheet 'other'"):
        load("b.xlsx:other")
    with pytest.warns(fastpsr.FastpsrWarning, match="taken as a title"):
        scores = check("b.xlsx:scores", key="b.xlsx:Key", meta="b.xlsx:people")
    assert contents(scores.where(enrol_sex="f")) == expected(SCORES[::2], LABELS[::2])


def test_a_worksheet_for_each_class_and_workbooks_as_shards():
    same, different = (SCORES[which, None].tolist() for which in (LABELS, ~LABELS))
    workbook("b.xlsx", same=same, different=different)
    check(tar="b.xlsx:same", non="b.xlsx:different")
    workbook("part1.xlsx", s=[HEADER, *TRIALS[:100]])
    workbook("part2.xlsx", s=[HEADER, *TRIALS[100:]])
    check("part*.xlsx")
    check("part*.xlsx:s")


def test_a_worksheet_as_a_matrix():
    cells = SCORES.reshape(20, 12).T.tolist()
    rows = [[f"spk{i}", *row] for i, row in enumerate(cells)]
    workbook("m.xlsx", m=[[None, *(f"seg{i:03}" for i in range(20))], *rows])
    check("m.xlsx", matrix=True, key=write("k", "{e} {t} {word}"))


def test_a_formula_gives_its_saved_result_and_without_one_is_an_error():
    rows = [HEADER, *TRIALS[:-1], [*TRIALS[-1][:2], "=1+1", TRIALS[-1][3]]]
    with pytest.raises(InputError, match=r"formula with no result.*line 241 of s\.xlsx"):
        load(workbook("s.xlsx", s=rows))
    check(edit("s.xlsx", NO_RESULT, f"</f><v>{SCORES[-1]}</v>".encode()))


@pytest.mark.parametrize("header", [[["lr", "score", "label"]], [["x", "y", "label"]], []])
def test_the_zeros_that_xlsxwriter_saves_for_formulas_are_no_results(header):
    rows = [[1.5 + i, f"=LN(A{i + 1 + len(header)})", LABELS[i].item()] for i in range(50)]
    edit(workbook("s.xlsx", s=header + rows), NO_RESULT, b"</f><v>0</v>")
    with pytest.raises(InputError, match=r"formula with no result.*recalculate and save"):
        load("s.xlsx")
    assert contents(load("s.xlsx", score=1)) == sorted((row[2], row[0]) for row in rows)


def test_a_zero_that_a_spreadsheet_worked_out_is_a_score():
    workbook("s.xlsx", s=[["score", "label"], ["=LN(1)", 0], [2.5, 1]])
    edit(edit("s.xlsx", NO_RESULT, b"</f><v>0</v>"), b'fullCalcOnLoad="1"', b"")
    assert contents(load("s.xlsx")) == [(False, 0), (True, 2.5)]


@pytest.mark.parametrize("header", [[["same", "different"]], []])
@pytest.mark.parametrize(
    "total", ["=SUM(A1:A4)", "=ROUND(AVERAGE($A$2:$A$4),2)", "=SUBTOTAL(109,Table1[same])"]
)
def test_a_total_under_a_class_is_no_trial(header, total):
    rows = [*header, [1.5, 0.1], [2.5, 0.2], [3.5, 0.3], [None, 0.4], [total, 0.5]]
    edit(workbook("b.xlsx", s=rows), NO_RESULT, b"</f><v>7.5</v>")
    with pytest.raises(InputError, match=rf"sums up its own column.*line {len(rows)} of b\.xlsx"):
        load(tar="b.xlsx:1", non="b.xlsx:2")


@pytest.mark.parametrize("formula", ["=A2-AVERAGE(A2:A3)", "=MAX(B$1:B1)+1", "=SUM(raw!B2:B3)"])
def test_other_formulas_over_ranges_are_scores(formula):
    workbook("s.xlsx", s=[["raw", "score", "label"], [1, formula, 1], [2, 0.5, 0]])
    edit("s.xlsx", NO_RESULT, b"</f><v>7.5</v>")
    assert contents(load("s.xlsx")) == [(False, 0.5), (True, 7.5)]


@pytest.mark.filterwarnings("ignore:.*taken as a title")
def test_a_merged_range_has_its_value_in_every_cell():
    rows = [[*row, "fm"[i // 200], "x", "y"] for i, row in enumerate(TRIALS)]
    titles = [["Validation"], [*HEADER, "gender", "room", "site"]]
    book = openpyxl.load_workbook(workbook("s.xlsx", s=titles + rows))
    for cells in ("A1:G1", "E3:E202", "E203:E300", "F3:G12"):
        book["s"].merge_cells(cells)
    book.save("s.xlsx")
    scores = check("s.xlsx")
    assert contents(scores.where(gender="f")) == expected(SCORES[:200], LABELS[:200])
    assert contents(scores.where(site="x")) == expected(SCORES[:10], LABELS[:10])


@pytest.mark.parametrize(
    ("old", "new", "limit"),
    [
        (b"marker", lambda: b"x" * 100_000, "a cell of more than 32,767 characters"),
        (b"marker", lambda: b"x" * 3_000_000, "a cell of more than 32,767 characters"),
        (b"<t>marker</t>", lambda: b"<r><t>x</t></r>" * 200_000, "a cell of more than 32,767"),
        (b'<row r="242"', lambda: b'<row r="2000000000"', "a row beyond number 1,048,576"),
        (b'<row r="242"><c r="A', lambda: b'<row r="9000"><c r="XFD', "than 50,000,000 cells"),
    ],
)
def test_a_workbook_beyond_the_limits_is_refused(old, new, limit):
    with pytest.raises(InputError, match=f"{limit}.*save the trials as CSV"):
        load(edit(workbook("s.xlsx", s=[HEADER, *TRIALS, ["marker"]]), old, new()))


def test_an_error_cell_is_not_an_empty_row():
    workbook("b.xlsx", same=[[1.5], [2.5], ["#DIV/0!"], [0.5]], different=[[0.1], [0.2]])
    with pytest.raises(InputError, match=r"'#DIV/0!' at line 3 of b\.xlsx:same"):
        load(tar="b.xlsx:same", non="b.xlsx:different")


def test_no_row_is_lost_to_a_wrong_dimension():
    check(edit(workbook("s.xlsx", s=[HEADER, *TRIALS]), rb'ref="A1:D241"', b'ref="A1:D9"'))


def test_damaged_and_empty_workbooks():
    with pytest.raises(InputError, match="no worksheet with anything"):
        load(workbook("s.xlsx"))
    with pytest.raises(InputError, match=r"s\.xlsx is damaged"):
        load(edit(workbook("s.xlsx", s=TRIALS), rb"</sheetData>", b"<"))
    Path("s.xlsx").write_bytes(Path("s.xlsx").read_bytes()[:-99])
    with pytest.raises(InputError, match=r"s\.xlsx is damaged"):
        load("s.xlsx")


def test_apply_writes_a_table_and_never_under_a_workbooks_name():
    workbook("s.xlsx", s=[HEADER, *TRIALS])
    for name in ("o.csv", "o.tsv", "o", "o.parquet", "o.h5"):
        fastpsr.apply(DOUBLE, "s.xlsx", output=name)
        assert contents(load(name)) == expected(np.multiply(SCORES, 2))
    for options in ({"output": "o.xlsx"}, {"output": "o.xlsx", "format": "text"}):
        with pytest.raises(InputError, match=r"\.xlsx files are not written.*\.csv"):
            fastpsr.apply(DOUBLE, "s.xlsx", **options)
    with pytest.raises(InputError, match="read but not written"):
        fastpsr.apply(DOUBLE, "s.xlsx", output="new", format="same")
    with pytest.raises(InputError, match=r"\.xlsx files are not written"):
        fastpsr.save(load("s.xlsx"), "o.xlsx")
    assert not Path("o.xlsx").exists()
