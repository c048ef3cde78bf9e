"""Embeddings as a system of scores. `systems` does it all, in these steps.

`readers` give `vectors`, to which `per_vector` adds ids and speakers. `models` averages any
enrolments, and `sides` centres and normalises them. A `sheet` holds the result, from which `parts`
makes a table's scores and `attributes` its conditions.
"""
