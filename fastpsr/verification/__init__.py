"""A whole verification system: training its back end, and scoring one pair in a service."""
