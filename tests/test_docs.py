"""Every example in the manual runs, and prints what the page shows."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.conftest import ROOT

PAGES = {page.stem: page for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))}
QUICK = "README", "reading", "applying"

# The README's first block is what CI itself runs, and tests/pytorch runs the page that needs torch.
ELSEWHERE = "make ", ". .venv/bin/activate"


def blocks_of(page):
    return re.findall(r"(?ms)^```(sh|python|text|toml)\n(.*?)^```", PAGES[page].read_text())


def with_examples():
    for page in PAGES:
        if page != "torch" and any(kind in ("sh", "python") for kind, _ in blocks_of(page)):
            yield pytest.param(page, marks=[pytest.mark.long] * (page not in QUICK))


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@pytest.mark.parametrize("page", list(with_examples()))
def test_a_pages_examples_run_and_print_what_it_shows(page, cli, capsys):
    shutil.copytree(ROOT / "data", "data")
    names, printed, unshown = {}, "", ""
    for kind, code in blocks_of(page):
        if kind == "text":
            for paragraph in code.strip("\n").split("\n\n"):
                assert paragraph in printed
            unshown = ""
            continue
        assert not unshown, "show what the last Python example prints"
        if kind == "python":
            capsys.readouterr()
            exec(code, names)
            printed = unshown = capsys.readouterr().out
        elif kind == "toml" and (named := re.match(r"# (\w+\.toml)\n", code)):
            Path(named[1]).write_text(code)
        elif kind == "sh":
            lines = code.replace("\\\n", "").splitlines()
            printed = "".join(run(cli, line) for line in lines if not line.startswith(ELSEWHERE))
    assert not unshown


def run(cli, line):
    program, *words = shlex.split(line, comments=True)
    outcome = cli(*words)
    assert (program, outcome.code) == ("fastpsr", 0), outcome.err
    return outcome.out


def test_the_links_outside_the_site_lead_somewhere():
    """Sphinx checks those inside it."""
    for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md"):
        for path, anchor in re.findall(r"\]\(([^):#]+)(?:#([^)]+))?\)", (ROOT / name).read_text()):
            titles = re.findall(r"(?m)^#+ (.*)", (ROOT / path).read_text())
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert not anchor or anchor in anchors, (name, path, anchor)
