"""`Scores`, the labelled set of trials that every measurement and every fit takes.

`load` reads one from files, and `describe` says what one holds.
"""
