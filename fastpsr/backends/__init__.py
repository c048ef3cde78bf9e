"""Back ends, which turn pairs of embeddings into scores. None of them reads users' files.

`base` defines the interface. `cosine`, `lda` and `plda` implement it, and `kinds` lists and loads
them. `statistics` has the sums that they are trained on, `record` the record of that training, and
`storage` the file format.

To score, `placing` checks the vectors against the training set's range (`extent`) and transforms
them into points. `scoring` then makes a column of their dot products (`products`). `blas` limits
BLAS's threads.
"""
