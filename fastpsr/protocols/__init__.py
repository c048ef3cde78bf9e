"""Evaluation protocols: which trials count, with what weights, and at which operating points.

A protocol is data: a TOML file, the user's or one in `named/`, which `definitions` reads. `plans`
applies one to a set of trials, `spoofs` tells the third class apart and measures the speaker system
behind a t-DCF, and `points` sets the user's own operating points beside a protocol's.
"""
