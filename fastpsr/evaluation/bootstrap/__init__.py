"""Intervals, from resampling the speakers.

`binning` puts the LLRs in order once, `replicates` measures each draw of speakers, `ranks` chooses
the percentiles, and `intervals` takes them. `floors` allows for errors that were not seen.
"""
