"""Embeddings: `sources` reads them from any file or array as `vectors`."""
