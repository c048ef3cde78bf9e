"""How a model is trained.

The `trainer` holds a fit's options. For an affine model the `fitter` makes a `summary` of the
scores, rules out `degeneracy`, and takes the `problem` down by `descent`; `grid` does that for many
rules at once. Where the classes have little `overlap`, the summary gains the `hard_trials`.
`misfit` tells when a line is not enough. `spline_fit` places a spline's `knots` and finds its
`bends`, and `pav_fit` trains the PAV calibrator. Each hands back a `solution`.
"""
