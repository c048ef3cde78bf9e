"""Delimited text, as people save it.

`streams` turns a file into whole lines of UTF-8, and `tokens` cuts those into fields. From the
first `cells`, `dialects` puts together what `delimiters` finds, and `headers` or `tables`.
`sheet` reads the rows.
"""
