"""All compiled code: arrays and numbers in, sums out.

`costs`, `sums` and `elementary` give the objective; `bins`, `pav` and `decisions` the ROC; `draws`
the bootstrap; `products` the scores of embeddings; `text`, `plain`, `decimals` and `records` read,
join and write files. `jit` and `caching` compile them.

Kernels are serial and release the GIL; the executor supplies the threads. Numba's own
`parallel=True` is not safe under threads or fork, and its sums vary with the thread count.
"""
