"""Back ends, which turn two sides' vectors into scores. None of them knows of files.

`base` says what a back end is, and `cosine` is the one that there is. `products` has its columns.
"""
