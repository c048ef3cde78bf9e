"""All compiled code: arrays and numbers in, sums out.

Kernels are serial and release the GIL; the executor supplies the threads. Numba's own
`parallel=True` is not safe under threads or fork, and its sums vary with the thread count.
"""
