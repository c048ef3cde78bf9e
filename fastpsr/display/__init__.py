"""Results as tables, in every format. Nothing here knows what kind of result it shows.

A result gives tidy rows of `figures`. `pivot` makes a grid of some of them, `layouts` has the usual
choices of rows and columns, and `numbers` writes each figure. `text`, `markdown`, `latex`, `html`
and `workbook` each write a page of `grids`. A result gains all of that by deriving from `Shown`.
"""
