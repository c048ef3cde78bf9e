"""The bootstrap: bins, their sums in every replicate, the metrics of those, and intervals."""
