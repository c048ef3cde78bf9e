"""Delimited text, as people save it.

`streams` turns a file into whole lines of UTF-8, and `tokens` cuts those into fields. `cells`
splits the first lines, in which `delimiters` finds the delimiter, and `headers` (for trials) or
`tables` (for anything else) the header. `dialects` combines those, and `sheet` reads the rows.
"""
