"""Labelled trials, and all that is known of them before any calibration.

`scores` has the class `Scores`, `matrices` makes its trials of a matrix, and `describe` says what
it holds. `meaning`, `scoring` and `provenance` say what its scores are, and `matching` holds them
to a model's. `converted` brings them to natural logs by a `conversion`, and checks them. `labels`,
`conditions`, `speakers` and `folds` sort the trials, `measures` reads a condition as numbers,
`filters` choose some trials, and `weighting` weights them. `links` finds speakers from the ids, and
`rosters` says who is drawn or held out.
"""
