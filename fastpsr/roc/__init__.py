"""The ROC, PAV, and every metric.

`histogram` finds the order of the scores in bounded memory, as `bins` that `bin_counts` fills, and
`pav` their convex hull. `curve` has the `Roc` value. `eer`, `auc`, `cllr`, `dcf`, `cprimary`,
`tandem` and `fixed` measure it, and `metrics` is the one table of them all. `thresholds` counts
errors, and `elub` bounds the likelihood ratios.
"""
