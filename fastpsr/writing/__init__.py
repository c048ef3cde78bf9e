"""Writing trials and LLRs to files. `apply` and `simulator` have the public functions.

`outputs` chooses the writer. `tables` writes any trials as text, Parquet or JSON Lines, and `store`
as a store. `in_layout`, `arrays` and `matrices` put LLRs in place of the scores of an input.
`key_order` writes them in the order of a trial list, and `asvspoof5` as a submission to that
challenge. `base`, `hdf5`, `records` and `titles` have what the writers share.
"""
