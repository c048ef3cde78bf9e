"""The HTML report, and in `tabulation` the table of several systems.

`report` puts it together. `systems` measures all that it needs, and `wording` holds the reader's
words and the base of the logarithms. The sections are `summary`, `tables` and `groups` (which share
`cells`), `figures`, `method` and `glossary`. They are made of the blocks in `markup`, and page.html
is the frame and the style.
"""
