"""All compiled code: arrays and numbers in, sums out.

`costs`, `sums` and `elementary` give the objective; `bins`, `pav` and `decisions` the ROC; `draws`
the bootstrap; `products` the scores of embeddings; `rows` splits a block by class and applies a
model; `codes` looks up ids and conditions; `text`, `plain`, `decimals` and `records` read, join and
write files. `bits` and `words` are their machine instructions. `jit` and `caching` compile them.
`ranks` places scores among sorted values. `tallies` sums the costs of each speaker, and `folds`
the trials of each pair of folds. `tandem` applies and trains the tandem fusion. `galleries` finds
the rank of each search's mate, for identification.

A *tile* is as many rows as stay in the processor's cache. An index is often cast to `np.uint64`,
which spares Numba its test for a negative one. `n & -8` rounds n down to a multiple of 8, and
`word & word - 1` clears a word's lowest set bit.

Kernels are serial and release the GIL; the executor supplies the threads. Numba's own
`parallel=True` is not safe under threads or fork, and its sums vary with the thread count.
"""
