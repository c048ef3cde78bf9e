"""Back ends, which turn two sides' vectors into scores. None of them reads users' files.

`base` says what a back end is. `cosine`, `lda` and `plda` are the kinds, which `kinds` lists and
loads. They are trained on `statistics`, `record` says how, and `storage` has their file's layout.

To score, `placing` holds the vectors to the `extent` of the training set and makes points of them,
and `scoring` makes the columns of `products` from those. `blas` limits BLAS's threads.
"""
