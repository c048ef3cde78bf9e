"""The ROC, PAV, and every metric.

`histogram` finds the order of the scores in bounded memory, as `bins` that `bin_counts` fills, and
`pav` their convex hull. `curve` has the `Roc` value. `eer`, `auc`, `cllr`, `dcf`, `cprimary`,
`tandem` and `fixed` measure it, `metrics` is the one table of them all, and `measuring` runs their
passes. `exact_area` and `tandem_eer` need passes of their own. `thresholds` counts errors, and
`elub` bounds the likelihood ratios.
"""
