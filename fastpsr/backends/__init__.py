"""Back ends, which turn two sides' vectors into scores. None of them reads users' files.

`base` has what they share: centring, the quality measures and S-norm. `cosine`, `lda` and `plda`
are the kinds, which `kinds` lists and loads. They are trained on `statistics`, and their scores are
the columns of `products`. `storage` has the layout of their file, and `blas` limits BLAS's threads.
"""
