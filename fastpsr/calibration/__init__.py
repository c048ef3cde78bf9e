"""Maps from scores to LLRs, and their training: the paper's section 4.3.

`model` has the base class. `affine` (equation 16), `spline`, `tandem`, `pav` and `conditional` are
the kinds of model, and `model_file` lists and reads them. `fit` trains one, through `training/`.

`llrs` is the one step from scores to LLRs, and `ranges` and `direction` check its input. `inverse`
takes a threshold back to the raw scores, `posteriors` turns LLRs into probabilities, and
`subsystems` finds the speaker system and the countermeasure in a fusion. `describing` words a
model's parts for printing.
"""
