"""Users' files: each is opened as a sheet, given roles, joined, and handed on as tables.

`loading`, `writing` and `simulator` have the public functions. `shards` and `pairing` say which
files make each table, and `formats/` opens each as one of `sheets`. `roles` finds the score, the
label and the ids, from `names` or `layouts`. `alignment` scans each sheet once, `joins` brings
them into one order, and `assembly` makes the table.
"""
