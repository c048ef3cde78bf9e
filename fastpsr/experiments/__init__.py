"""Many fits side by side.

`sweeps/` is the paper's experiment (section 5), `selection/` chooses a rule, and
`cross_validation` gives each trial an LLR from a model that never heard its speakers. `rows`
evaluates several systems alike, for a table or a report.
"""
