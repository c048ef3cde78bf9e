"""scikit-learn's logistic regression with no penalty: the log rule's peer, in tests too."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression


def unpenalised(**options: Any) -> LogisticRegression:
    if "alpha" in LogisticRegression().get_params():  # which replaced C in release 1.10
        return LogisticRegression(alpha=0, **options)
    return LogisticRegression(C=np.inf, **options)
