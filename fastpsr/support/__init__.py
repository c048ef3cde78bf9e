"""Small things that every layer needs, and that import nothing heavy.

`checks` vets the numbers that users give, `documents` makes JSON and CSV, `atomic` writes a file
whole or not at all, `threads` holds the limit on threads, and `progress` tells the command line how
far a job is.
"""
