"""The HTML report.

`report` decides what it says, `markup` turns that into HTML, and page.html is the frame and style.
"""
