"""Proper scoring rules and the objective made of them: the paper's sections 2 to 4.2.

`family` has the rules (equations 2 and 12 to 15), `omega` their weighting of thresholds
(7, 10 and 11), `prior` the prior (5), and `objective` the prior-weighted cost (3).
"""
