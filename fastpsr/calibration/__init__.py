"""Maps from scores to LLRs, and their training: the paper's section 4.3.

`affine` (equation 16), `spline`, `tandem`, `pav` and `conditional` are the kinds of `model`, and
`model_file` lists and reads them. `llrs` is the one step from scores to LLRs: `ranges` checks its
input, `inverse` takes a threshold back through it, `posteriors` goes on to probabilities, and
`subsystems` finds a speaker system and a countermeasure behind it. `fit` trains a model, through
`training/`.
"""
