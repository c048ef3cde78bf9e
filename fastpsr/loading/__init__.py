"""From the files that a user names to tables of trials. `gather` does it all, in these steps.

1. `options` parses the keywords once, and `inputs` opens the files as sheets.
2. Each sheet becomes a `TrialFile`: in `lists`, once `roles` has found its columns; in `matrices`;
   or in `embeddings`, from `vectors` and `enrolments`.
3. `align` brings those into one order, by way of `joins` for two lists.
4. `assembly` makes one table of them. `describing` and `metadata` add what the `side_tables` say
   of each id or speaker, by way of `attaching` and `side_conditions`.
"""
