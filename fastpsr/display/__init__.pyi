from . import (
    contents as contents,
    evaluations as evaluations,
    experiments as experiments,
    worst as worst,
)
