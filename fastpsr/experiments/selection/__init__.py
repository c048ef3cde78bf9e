"""Choosing a rule by cross-validation.

`select` lists the `candidates`. `fold_summaries` condenses each fold's trials, and `fold_models`
fits every candidate to those. `significance` tests whether a candidate beats logistic regression,
which it must do to be chosen over the fallback. `results` has what `select` returns.
"""
