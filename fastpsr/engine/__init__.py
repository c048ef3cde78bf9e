"""How trials are stored and passed over, with no knowledge of what a score means.

A column (`columns`) gives any range of its rows: of users' `arrays`, of `files`, of HDF5 `datasets`
(with `hdf5_files`, `codecs` and `chunk_cache`), of a scratch `spool`, of `codes`, of `matrices`, or
of all the `pairs` of two sets. A table (`tables`) is columns side by side, with named `fields`;
`dealing` sorts it into groups. Every pass over tables is a reduction (`reductions`, `counts`),
which the `executor` runs on threads or on a Dask `cluster`. `arrow` converts to and from Arrow.
"""
