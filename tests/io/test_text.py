import codecs
import gzip
import re
import warnings
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr import FastpsrWarning, InputError, load
from fastpsr.cli.reading import Inputs
from fastpsr.loading.keywords import ReadOptions
from tests.samples import LABELS, ROWS, SCORES, check, contents, expected, text, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")

LAYOUTS = {
    "Kaldi": ("{e} {t} {s}", "{e} {t} {word}"),
    "compute-eer": ("{s} {word}", None),
    "VoxCeleb": ("{s} {e} {t}", "{bit} {e} {t}"),
    "VoxCeleb scores, Kaldi key": ("{s} {e} {t}", "{e} {t} {word}"),
    "numeric ids": ("{i} 7 {s}", "{i} 7 {word}"),
    "WeSpeaker": ("{e} {t} {s} {word} {q} {q}", None),
    "WeSpeaker calibration": ("{e} {t} {word} {s} {q}", None),
    "SpeechBrain": ("{e} {t} {bit} {s}", None),
    "SpeechBrain with a key": ("{e} {t} {bit} {s}", "{bit} {e} {t}"),
    "ESPnet": ("{e}*{t} {s} {bit}", None),
    "ESPnet with its key": ("{e}*{t} {s} {bit}", "{e}*{t} {bit}"),
    "ESPnet with a Kaldi key": ("{e}*{t} {s}", "{e} {t} {word}"),
    "SRE12": ("{e},{t},{side},{s}", "model,segment,side,key\n{e},{t},{side},{word}"),
    "SRE16": (
        "modelid\tsegment\tside\tLLR\n{e}\t{t}\ta\t{s}",
        "modelid\tsegmentid\tside\ttargettype\tcity\n{e}\t{t}\ta\t{word}\tNew York",
    ),
    "SRE21": (
        "modelid\tsegmentid\tLLR\n{e}\t{t}\t{s}",
        "segmentid,modelid,targettype\n{t},{e},{word}",
    ),
    "ASVspoof 2019": ("{u} {attack} {cm} {s}", None),
    "ASVspoof 2019, long": ("{e} {u} - {attack} {cm} {s}", None),
    "ASVspoof 2019 key": ("{u} {attack} {cm} {s}", "{e} {u} - {attack} {cm}"),
    "ASVspoof 2021 LA": ("{u} {s}", "{e} {u} alaw ita_tx {cm} {cm} notrim eval"),
    "ASVspoof 2021 PA": ("{u} {s}", "{e} {u} R3 M3 d4 r1 m1 s4 c4 {cm} notrim eval"),
    "ASVspoof 2021 DF": ("{u} {s}", "{e} {u} nocodec vcc {attack} {cm} notrim eval x - - - -"),
    "ASVspoof 5": ("filename\tcm-score\n{u}\t{s}", "filename\tcm-label\n{u}\t{cm}"),
    "bob.measure": ("{sign} {s}", None),
    "bob.bio 4": ("{e} {true} {t} {s}", None),
    "bob.bio 5": ("{e} m{e} {true} {t} {s}", None),
    "bob.bio CSV": (
        "probe_key,probe_subject_id,bio_ref_subject_id,score\n{t},{true},{e},{s}",
        None,
    ),
    "pandas": (",sc,lab\n{i},{s},{bit}.0", None),
    "R": ('"llr" "target" "dec"\n"{i}" {s} {bool} TRUE', None),
    "savetxt": ("# label score\n{bit}.000e+00 {s}", None),
    "own names": ("left,right,score\n{e},{t},{s}", "right,left,label,sex\n{t},{e},{word},{sex}"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    scores, key = LAYOUTS[layout]
    loaded = check(write("s", scores), key=key and write("k", key, shuffled=True))
    assert "score = " in loaded.description
    assert "label = " in loaded.description


@pytest.mark.parametrize("template", ["  {s}", "{e} {t} {s}", "score\n{s}", "{s} {e} {t}"])
def test_a_file_for_each_class(template):
    tar, non = ([row for row in ROWS if row["bit"] == bit] for bit in (1, 0))
    check(tar=write("tar", template, tar), non=write("non", template, non))


def lines(change):
    return lambda t: "".join(map(change, t.splitlines(True))).encode()


SAVED = {
    "CRLF": lambda t: t.replace("\n", "\r\n").encode(),
    "CR": lambda t: t.replace("\n", "\r").encode(),
    "BOM": lambda t: t.encode("utf-8-sig"),
    "UTF-16": lambda t: t.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": lambda t: codecs.BOM_UTF16_BE + t.encode("utf-16-be"),
    "UTF-16, no BOM": lambda t: t.encode("utf-16-le"),
    "UTF-16 BE, no BOM": lambda t: t.encode("utf-16-be"),
    "UTF-32": lambda t: t.encode("utf-32"),
    "UTF-32 BE": lambda t: codecs.BOM_UTF32_BE + t.encode("utf-32-be"),
    "Latin-1": lambda t: t.encode("latin-1"),
    "gzip": lambda t: gzip.compress(t.encode()),
    "blanks": lines(lambda line: "  " + line.replace(" ", " \t  ").replace("\n", " \n")),
    "tabs": lambda t: t.replace(" ", "\t").encode(),
    "commas": lambda t: t.replace(" ", ",").encode(),
    "commas and blanks": lambda t: t.replace(" ", ", ").encode(),
    "commas at the end": lambda t: (t.replace(" ", ",").replace("\n", ",,\n") + ",,,,\n").encode(),
    "semicolons": lambda t: t.replace(" ", ";").replace(".", ",").encode(),
    "decimal commas": lambda t: t.replace(".", ",").encode(),
    "empty lines": lambda t: ("\n" + t.replace("\n", "\n \n")).encode(),
    "comments": lambda t: (
        "# made by a script\n" + t.replace("0\n", "0\n#note\n# x y 0.5\n")
    ).encode(),
    "quotes": lines(lambda line: " ".join(f'"{cell}"' for cell in line.split()) + "\n"),
    "letter case": lambda t: t.replace("target", "TARGET").replace("score", "Score").encode(),
    "no final newline": lambda t: t.rstrip().encode(),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("header", ["", "enrol test score label\n"])
@pytest.mark.sampled
def test_saved_forms_read_alike_and_are_written_back_alike(form, header):
    template = header + "é{e} {t} {s} {word}"
    Path("s").write_bytes(SAVED[form](text(template)))
    check("s")
    check("s", key=write("k", "é{e} {t} {word}", shuffled=True))

    fastpsr.apply(fastpsr.AffineModel([0], -1.5), "s", output="out")
    written = Path("out").read_bytes()
    wanted = SAVED[form](text(template.replace("{s}", "-1.5")))
    assert written == (gzip.decompress(wanted) if form == "gzip" else wanted)


def sites(*names):
    """A table whose last rows are at these sites, two at each, after many that are ASCII."""
    rows = "".join(f"0.5,{bit},{name}\n" for name in names for bit in (0, 1))
    return text("score,label,site\n{s},{bit},york") + rows


@pytest.mark.parametrize(
    ("site", "encoding", "options"),
    [
        *((site, "utf-8", {}) for site in ("josé", "½", "Ωmega", "张三")),
        *((site, "latin-1", {}) for site in ("josé", "±µ°", "ÅÄÖ")),
        ("Łódź", "cp1250", {"encoding": "cp1250"}),
        ("Ã©", "latin-1", {"encoding": "latin-1"}),
        ("josé", "utf-8-sig", {"encoding": "utf-8-sig"}),
        ("josé", "utf-16", {"encoding": "UTF-16"}),
    ],
)
def test_an_encoding_that_shows_late_or_is_given(site, encoding, options):
    Path("s").write_text(sites(site), encoding)
    assert load("s", where={"site": site}, **options).n_tar == 1
    fastpsr.apply(fastpsr.AffineModel([0], 0.5), "s", output="out", **options)
    assert Path("out").read_bytes() == re.sub("(?m)^[-.0-9]+", "0.5", sites(site)).encode(encoding)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_a_stray_byte_does_not_change_the_encoding_of_the_rows_around_it(newline, cli):
    lines = sites(*["josé"] * 500).encode().splitlines()
    lines[1199] += b"\xff"
    Path("s").write_bytes(newline.join(lines))
    refused = cli("evaluate", "s", "--where", "site=josé")
    assert refused.code == 2
    assert re.search(r"(?s)line 1200 of s .*utf-8.*--encoding", refused.err)
    assert cli("info", "s", "--encoding", "latin-1").code == 0


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (
            "JOSÉ\N{RIGHT SINGLE QUOTATION MARK}S a 1.5\nJosé b 2.5\n",
            "cp1252",
        ),  # line 1 is UTF-8 too
        ("#" + "x" * 2045 + "😀\nA a 1.5\nB b 2.5\n", "utf-16"),  # a pair across the sample's end
    ],
)
def test_an_encoding_that_its_start_could_hide(content, encoding):
    Path("s").write_text(content, encoding)
    fastpsr.apply(fastpsr.AffineModel([0], 0.5), "s", output="out")
    assert Path("out").read_text(encoding) == re.sub(r"\d\.5", "0.5", content)


def test_an_encoding_that_does_not_fit():
    Path("s").write_bytes(sites("josé").encode("utf-16")[:-1])
    with pytest.raises(InputError, match=r"line 243 of s .*--encoding"):
        load("s")
    Path("s").write_text(sites("josé"), "latin-1")
    with pytest.raises(InputError, match=r"line 242 of s .*--encoding"):
        load("s", encoding="utf-8")
    for name in ("klingon", "hex"):
        with pytest.raises(InputError, match=f"--encoding .*{name}"):
            load("s", encoding=name)


@pytest.mark.parametrize(
    "title", ["Results", "System 2, run of 2024-01-05 (v1.5)", "Results,,", "sep=,"]
)
def test_a_title_above_the_header(title):
    check(write("s", title + "\n\ntest,score,label\n{u},{s},{word}"))


def test_a_line_that_is_set_aside_on_thin_evidence_is_reported():
    with pytest.warns(FastpsrWarning, match="line 1 of s was taken as a title"):
        check(write("s", "My fine results\n{s} {word}"))
    with pytest.warns(FastpsrWarning, match="line 1 of s was taken as a header"):
        check(write("s", "cosine,verdict\n{s},{word}"))
    with pytest.warns(FastpsrWarning, match="line 1 of s was taken as a title"):
        check(write("s", "0,1\n{s},{bit}"))  # as pandas heads columns without names
    with pytest.warns(FastpsrWarning, match="column 3 of s was taken as the score"):
        check(write("s", "{e} {t} {s} {q}"), key=write("k", "{e} {t} {word}"))
    Path("s").write_text(text("{s} {word}") + "# 0.5 target\n")
    with pytest.warns(FastpsrWarning, match="shape of a trial"):
        check("s")


@pytest.mark.parametrize("at", [0, 120, 240])
@pytest.mark.parametrize(
    ("template", "comment"),
    [
        ("sex\tenrol\tscore\tlabel\n{sex}\t{u}\t{s}\t{word}", "#\tu9\t-2.0595\ttarget"),
        ("{e} {t} {s} {word}", "# spk1-0 -1.2656 nontarget"),
        ("{e} {t} {s} {word}", "## spk1-0 -1.2656 nontarget"),
        ("{e} {t} {s} {word}", '# a 5" disk\n# spk1 spk1-0 -1.2656 nontarget'),
        ("id,score,label\n{u},{s},{word}", '# "Lee, J",-1.2656,nontarget'),
        ("id,score,label\n{u},{s},{word}", "##,-1.2656,nontarget"),
    ],
)
def test_a_row_that_reads_as_a_comment_is_reported_wherever_it_is(template, comment, at):
    lines = text(template).splitlines()
    lines.insert(at + template.count("\n"), comment)
    Path("s").write_text("\n".join(lines))
    with pytest.warns(FastpsrWarning, match="shape of a trial"):
        check("s")


@pytest.mark.parametrize(
    "template",
    [
        "# 240 trials here\n{e} {t} {s} {word}",
        "# enrol test score label\n{e} {t} {s} {word}",
        "# 0.5 target\nscore label\n{s} {word}",
    ],
)
def test_a_comment_that_is_no_row_draws_no_warning(template):
    check(write("s", template))


@pytest.mark.parametrize("line", [2, 50, 200])
@pytest.mark.parametrize("header", ["id\tscore\tlabel", "item\tcosine\tverdict"])
def test_a_doubled_tab_under_a_header_is_an_error_wherever_it_is(header, line):
    lines = text(header + "\n{u}\t{s}\t{word}").splitlines()
    lines[line - 1] = lines[line - 1].replace("\t", "\t\t", 1)
    Path("s").write_text("\n".join(lines))
    with pytest.raises(InputError, match=f"line {line} of s has 4 fields"):
        fastpsr.load("s")


def test_doubled_tabs_that_line_up_the_columns_are_blanks():
    rows = [row | {"u": f"u{row['i']}\t"} if row["i"] % 40 == 0 else row for row in ROWS]
    check(write("s", "id\tscore\tlabel\n{u}\t{s}\t{word}", rows))


def test_a_file_of_one_class_loses_nothing():
    Path("n").write_text("-1.5\n")
    Path("t").write_text('score\n1.5\n""\n')
    with pytest.raises(InputError, match="line 3 of t, is NaN"):
        fastpsr.evaluate(load(tar="t", non="n"))
    Path("t").write_text("1.5 2.5 3.5\n4.5 5.5 6.5\n")
    with pytest.raises(InputError, match="--score"):
        load(tar="t", non="n")
    with pytest.raises(InputError, match="both classes"):
        load(tar=write("t", "{s} {word}"), non="n")


def test_each_keyword_of_load_is_a_flag():
    flags = {field.name for field in fields(Inputs)} - {"inputs", "shards"}
    keywords = {"names" if flag == "name" else flag for flag in flags}  # --name is repeated
    assert keywords == set(ReadOptions.__annotations__)


def test_standard_input(cli, monkeypatch):
    with Path(write("s", "{s} {word}")).open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert cli("evaluate", "-", "--json").json["n_tar"] == LABELS.sum()


def test_ids_stay_text_and_keep_their_order():
    Path("s").write_text("007 7 0.5\n7 007 -1.5\n7 7 2.5\n")
    Path("k").write_text("7 7 nontarget\n7 007 nontarget\n007 7 target\n")
    assert contents(load("s", key="k")) == [(False, -1.5), (False, 2.5), (True, 0.5)]


@pytest.mark.parametrize(
    ("template", "option", "options"),
    [
        ("{bit} {bit}", "--score", None),
        ("score,llr,label\n{s},1.5,{bit}", "--score", {"score": "score"}),
        ("label,key,score\n{bit},1,{s}", "--label", {"label": "label"}),
        ("{s} {q} {word}", "--score", {"score": 1}),
        ("score,pred_label,answer\n{s},1,{bit}", "--label", {"label": "answer"}),
        ("score,sex\n{s},{bit}", "--label", {"label": "sex"}),
        ("cosine,quality_score,label\n{s},{q},{bit}", "--score", {"score": "cosine"}),
        ("llr,llr,label\n{q},{s},{bit}", "--score", {"score": 2}),
        ("{s} x{bit}", "--label", {"label": 2, "target": "x1", "non_target": "x0"}),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(template, option, options):
    with pytest.raises(InputError, match=option):
        load(write("s", template))
    if options:
        check("s", **options)


def test_whole_numbers_that_could_be_ids_or_scores():
    Path("s").write_text("12 31 5\n14 33 -7\n")
    Path("k").write_text("12 31 target\n14 33 nontarget\n")
    with pytest.raises(InputError, match="--score"):
        load("s", key="k")
    assert contents(load("s", key="k", score=3)) == [(False, -7), (True, 5)]


def test_one_number_or_two():
    Path("t").write_text("1,5\n2,25\n")
    Path("n").write_text("-1,5\n0,25\n")
    with pytest.raises(InputError, match="--decimal"):
        load(tar="t", non="n")
    assert [score for _, score in contents(load(tar="t", non="n", decimal="comma"))] == [
        -1.5,
        0.25,
        1.5,
        2.25,
    ]


@pytest.mark.parametrize("line", [1, 2, 200])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("spk1 seg001 0.5 maybe", "unknown label 'maybe' at line {} "),
        ("spk1 seg001 oops target", "'oops' at line {} "),
        ("spk1 seg001 1,5 target", "'1,5' at line {} "),
        ("spk1 seg001 0.5", "line {} of s has 3 fields"),
        ("spk1 seg001 0.5 target 1", "line {} of s has 5 fields"),
        ('"spk1 seg001 0.5 target', "line {} of s has a quote"),
        ("#spk1 seg001 0.5 target", "line {} of s could be a comment or a trial"),
        ("spk1 seg001 NA target", "1 trial .* line {} of s, is NaN"),
        ("spk1 seg001 0.5\0 target", "zero byte|not text"),
    ],
)
def test_a_bad_row_is_named_by_its_line(row, message, line):
    rows = text("{e} {t} {s} {word}").splitlines()
    rows.insert(line - 1, row)
    Path("s").write_text("\n".join(rows))
    with pytest.raises(InputError, match=message.format(line)):
        fastpsr.evaluate(load("s"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no trials"),
        (b"score,label\n", "holds no trials"),
        (gzip.compress(b"0.5 target\n" * 999)[:-9], "cut short"),
        (b"0.5 a " * 200_000, "longer than the limit"),
        ((b"0.5 " * 1200 + b"\n") * 2, "limit is 1,024"),
        (bytes(range(256)) * 9, "not text, JSON Lines, .* MATLAB or Excel"),
        (b"0.5 target\n0.1 nontarget\n0.2 spoof\n", "more than two classes"),
        (b"a b 0.5\nc d 0.1\n", "no labels.*--key"),
        (b"a b target\nc d nontarget\n", "no scores.*--key"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_refused(content, message):
    Path("s").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load("s")


def test_a_third_class_can_be_filtered_or_assigned():
    Path("s").write_text(text("{s} {word}") + "9.5 spoof\n")
    check("s", where={"label": ["target", "nontarget"]})
    assert load("s", non_target=["nontarget", "spoof"]).n_non == np.sum(~LABELS) + 1


def test_asvspoof_2021_subsets_must_be_chosen():
    key = "{e} {u} alaw ita_tx A07 {cm} notrim "
    write("s", "{u} {s}")
    Path("k").write_text(text(key + "eval") + text(key.replace("{u}", "x{u}") + "progress"))
    with pytest.raises(InputError, match="--where subset=eval"):
        load("s", key="k")
    check("s", key="k", where={"subset": "eval"})


def test_mangled_text_gives_the_right_answer_or_an_error():
    """One line is mangled. Every other trial must be read as it was, or the file refused."""
    read = sum(map(is_read_when_mangled, range(150)))
    assert read >= 30  # most manglings leave a line that must be refused


def is_read_when_mangled(seed):
    rng = np.random.default_rng(seed)
    template = rng.choice([layout for layout, key in LAYOUTS.values() if key is None])
    rows = text(template, ROWS[:60]).encode().split(b"\n")
    above = len(rows) - 61
    victim = int(rng.choice([0, 1, 30, 59]))
    line = bytearray(rows[above + victim])
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(line) + 1)
        line[at : at + rng.integers(3)] = bytes(
            rng.choice(list(b' \t,;"#x9.-\r\xff\0'), rng.integers(3)).tolist()
        )
    rows[above + victim] = bytes(line)
    Path("s").write_bytes(b"\n".join(rows))
    try:
        with warnings.catch_warnings(record=True, action="always") as warned:
            found = contents(load("s"))
    except fastpsr.FastpsrError:
        return False
    for trial in expected(np.delete(SCORES[:60], victim), np.delete(LABELS[:60], victim)):
        assert trial in found, seed
        found.remove(trial)
    commented_out = bytes(line).lstrip().startswith(b"#")
    assert len(found) == 1 or (not found and (warned or commented_out)), seed
    return True
