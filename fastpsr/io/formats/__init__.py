"""The file formats, each with its reader and its writer together.

`registry` has the one table of them, and `base` says what a line of it provides. `arrays` is what
HDF5 and `numpy_files` share. `hdf5` catalogues and creates files for `bosaris` and `store` too.
`matrices` is what `bosaris` and `bare_matrices` share.
"""
