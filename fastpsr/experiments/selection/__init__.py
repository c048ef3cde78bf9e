"""Choosing a rule by cross-validation.

`select` fits each candidate to the `fold_summaries`. To be chosen, one must beat logistic
regression with `significance`.
"""
