"""Intervals, from resampling the speakers.

`binning` puts the LLRs in order once, `replicates` measures each draw of speakers, and `intervals`
takes the percentiles.
"""
