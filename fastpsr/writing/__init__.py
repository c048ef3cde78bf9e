"""Trials and LLRs to files. `apply` and `simulator` have the public functions.

`outputs` chooses the writer. `tables` writes any trials as text, Parquet or JSON Lines, and `store`
as a store. `in_layout`, `arrays` and `matrices` put LLRs in place of the scores of an input, and
`key_order` follows a list of trials.
"""
