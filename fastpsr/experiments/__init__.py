"""Many fits side by side.

`sweeps/` is the paper's experiment (section 5), and `selection/` chooses a rule. `cross_validation`
gives each trial an LLR from a model that was trained without its speakers. `accuracy` measures
verification accuracy over folds. `tables/` evaluates several systems alike, for a table or a
report. `rehearsals` runs every kind of job, to compile the kernels in advance.
"""
