"""Trained calibrations, and their files."""
