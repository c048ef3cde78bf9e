"""Intervals, from resampling the speakers.

`binning` puts the LLRs in order once, `sums` adds up the trials under each draw of speakers,
`replicates` measures each draw, `ranks` chooses the percentiles, and `intervals` takes them.
`floors` allows for errors that were not seen.
"""
