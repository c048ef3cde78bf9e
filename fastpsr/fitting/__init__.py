"""Training: from a summary of the scores, through a descent, to a model or a reason why not."""
