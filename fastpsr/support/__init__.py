"""Small things that every layer needs, and that import nothing heavy.

`checks` vets the numbers that users give, and `documents` makes JSON and CSV. `atomic` writes a
file whole or not at all, and `pipes` an output that has no name. `threads` holds the limit on
threads, `memory` hands back what they free, and `progress` tells the command line how far a job is.
`paths` shortens file names for reports, and `toml_files` reads TOML.
"""
