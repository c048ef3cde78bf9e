"""Readers of embeddings, which start from `sources`, and of the lists of `enrolments`."""
