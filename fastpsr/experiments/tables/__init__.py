"""Several systems on several test sets: `table`, its rows, and their layout."""
