"""Labelled trials, and all that is known of them before any calibration.

`meaning`, `scoring`, `methods` and `provenance` record what the scores are, and `matching` checks
that against a model's training scores. `converted` brings them to natural logs by a `conversion`.

`matrices` makes trials of a matrix. `sides` holds what is known of each id, and `id_patterns` takes
ids apart. `labels` and `conditions` sort the trials, `filters` choose some, and `weighting` weights
them. `measures` and `vector_measures` read conditions as numbers.

`speakers` reads the speakers that are given, and `links` infers them from the ids. `rosters` says
what is resampled or held out, and `folds` and `training_sets` split that for cross-validation.
"""
