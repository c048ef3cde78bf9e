import base64
from html.parser import HTMLParser
from pathlib import Path

import fastpsr
from tests.plots.test_plots import KINDS
from tests.samples import write


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_whole_true_and_inert(cli, here):
    name = write("<i>s", "score,label,<u>c\n{s},{word},<script>{sex}")
    cli("fit", name, "--by", "<u>c", "-o", "m.json")
    result = cli("report", name, "--model", "m.json", "--by", "<u>c", "-o", "r.html", "--json").json
    page = Page(Path("r.html").read_text())
    assert not page.tags & {"script", "i", "u", "link", "iframe"}
    assert len(page.sources) == len(set(KINDS) - {"roc"})
    for source in page.sources:
        assert b"<svg" in base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
    group = result["groups"]["<script>f"]
    for expected in (f"{result['cllr']:.6f}", f"{group['cllr']:.4f}", "<script>f", "With under 30"):
        assert expected in page.text
    assert f"fastpsr {fastpsr.__version__}: fastpsr report '<i>s' --model m.json" in page.text
