"""Text with a trial on each line.

`streams` turns a file into whole lines of UTF-8, `tokens` cuts those into fields, and `dialects`
finds the delimiter and the header. `sheet` reads the rows, and `writers` writes LLRs.
"""
