"""From a path to a sheet. Each file format is one module here, which defines a `FORMAT`.

`opening` finds the format of a file, and `base` says what a format provides. `shards` expands
folders and globs, `chains` reads many files as one, and `memory` opens data in memory.
"""
