"""Choosing a rule by cross-validation.

`select` lists the `candidates`, and fits their `fold_models` to the `fold_summaries`. To be chosen
over the fallback, one must beat logistic regression with `significance`.
"""
