"""What a user should know beside a result, as data that is worded when it is shown.

`kinds` has the wording of every note, `note` the class that carries one, and `terms` the words
that each field of research has for its trials and its errors.
"""
