"""Calibrate and evaluate detector scores with prior-weighted proper scoring rules.

>>> import fastpsr
>>> scores = fastpsr.Scores(tar=[1, 1, 1, 0], non=[1, 0, 0, 0])
>>> model = fastpsr.fit(scores, rule="brier", prior=0.01)
>>> round(fastpsr.evaluate(scores, model=model).cllr, 4)
0.8113
"""

import lazy_loader

# Each name in __init__.pyi is imported at its first use: Numba and SciPy take a second to load.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "plots"]  # `import *` should not load Matplotlib
