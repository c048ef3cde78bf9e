"""How good a set of LLRs is: `evaluate`, `compare`, `worst`, and the `curves` behind the plots.

The `evaluator` takes the metrics of `roc/` at the operating points of the `protocols`, and puts
them in `results`. `bootstrap/` adds intervals, `grouping` divides the trials, `clipping` bounds the
LLRs, and `score_checks` warns of scores that do not look like LLRs. `systems` and `pairing` set
systems side by side.
"""
