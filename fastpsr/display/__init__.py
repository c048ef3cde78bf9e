"""Results as lines and tables for a person to read, in the terminal or in a report.

`parts` has what they are made of. `evaluations`, `experiments` and `contents` show the results.
"""
