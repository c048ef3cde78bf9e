"""Labelled trials, and all that is known of them before any calibration.

`scores` has the class `Scores`. `meaning` says what its scores are, and `converted` brings them to
natural logs and checks them. `labels`, `conditions`, `speakers` and `folds` sort the trials,
`filters` choose some, and `weighting` weights them.
"""
