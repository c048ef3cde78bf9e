"""How good a set of LLRs is: `evaluate`, `compare`, and the `curves` behind the plots.

The `evaluator` takes the metrics of `roc/` at the operating points of the `protocols`, and puts
them in `results`. `bootstrap/` adds intervals.
"""
