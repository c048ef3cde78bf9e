"""The HTML report, and in `tabulation` the table of several systems.

`report` puts it together. `systems` adds what it needs to a table's rows, and `wording` holds the
reader's words and the base of the logarithms. The sections are `summary`, `results`, `groups` and
`sweep` (the last three share `cells`), `figures`, `method` and `glossary`. They are made of the
elements in `markup`, and page.html is the frame and the style.
"""
