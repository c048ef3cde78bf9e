"""`make test-floors`: the product on the lowest version of each dependency, and nothing else."""
