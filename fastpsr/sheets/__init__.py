"""A sheet is any file seen as named columns. Every format is opened as one.

`sheet` has the interface, which `arrays`, `frames` and `text/` provide for the three ways in which
files hold columns. `coding` numbers a column's distinct texts, `numerals` reads its numbers, and
`names` knows what headers usually call things.
"""
