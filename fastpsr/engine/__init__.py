"""How trials are stored and passed over, with no knowledge of what a score means.

A column (`columns`, `datasets`, `files`, `spool`) gives any range of its rows. A table (`tables`,
`fields`) is columns side by side. Every pass over tables is a reduction (`reductions`), which the
`executor` runs on threads or on a Dask `cluster`.
"""
