"""Text with a trial on each line.

`streams` turns a file into whole lines of UTF-8, and `tokens` cuts those into fields. From the
first `cells`, `dialects` puts together what `delimiters` and `headers` find. `sheet` reads the
rows, and `writers` writes LLRs.
"""
