from . import (
    contents as contents,
    evaluations as evaluations,
    experiments as experiments,
    typeset as typeset,
    worst as worst,
)
