"""Choosing a rule: candidates are cross-validated, and one must beat logistic regression surely."""
