"""The HTML report, and in `tabulation` the table of several systems.

`report` decides what it says, `markup` turns that into HTML, and page.html is the frame and style.
"""
