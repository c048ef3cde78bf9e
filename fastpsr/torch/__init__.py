"""The scoring rules as a PyTorch loss, and a fitted model as a PyTorch module.

It needs the extra: pip install ".[torch]".

`loss` has the objective (the paper's equation 3), `costs` each rule's cost, and `models` the
calibration. `tensors` has the checks and the type conversions that they share.
"""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError(
        "fastpsr.torch needs PyTorch, which is not installed. Install it, or fastpsr with its "
        'extra: pip install ".[torch]".',
        name="torch",
    )

from fastpsr.torch.loss import ProperScoringLoss
from fastpsr.torch.models import to_module

__all__ = ["ProperScoringLoss", "to_module"]
