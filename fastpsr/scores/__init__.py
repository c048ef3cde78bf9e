"""`Scores`, the labelled set of trials that every measurement and every fit takes.

`load` makes one of files, and `describe` says what one holds.
"""
