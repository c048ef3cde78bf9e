"""Identification: how well searches of a gallery find their mates.

`probes` says which search each trial is in, and `searches` reduces the trials to a few numbers for
each search, with the shortcuts for embeddings in `embedding_order`. `rates` measures those as a
detection problem. `identify` directs all that, and `results` and `printing` hold and show what it
finds.
"""
