"""A program that follows the user docs of 275c8c3 keeps working, and stored files still open.

These tests use only the commands and the public Python names. They hold figures and not layout
or wording. Change one only to break that promise on purpose, and then say so in CHANGELOG.md.
"""
