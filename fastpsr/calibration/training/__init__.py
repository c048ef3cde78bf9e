"""How a model is trained.

`trainer` holds a fit's options and chooses the solver. Every solver returns a `solution`.

`fitter` fits an affine model. It makes a `summary` of the scores, checks for redundant systems and
separable classes (`degeneracy`), and minimises the objective (`problem`) by Newton's method
(`descent`). `grid` does that for many rules at once. Where the classes have little `overlap`,
`hard_trials` adds the trials nearest the threshold to the summary. `misfit` warns when an affine
map fits poorly.

`spline_fit` fits a spline, with `knots` and `bends`. `pav_fit` trains the PAV calibrator.
`tandem_fit` fits a tandem fusion, once `tandem_order` has checked the order of its systems.
"""
