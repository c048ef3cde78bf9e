"""The HTML report.

`report` measures each system, as `systems` records, and puts the sections together: `summary`,
`tables`, `pictures`, `method` and `glossary`. `wording` has the reader's words and the base of the
logarithms, and `markup` turns the sections into HTML.
"""
