"""Results as lines and tables for a person to read, in the terminal or in a report.

`parts` has what they are made of. `evaluations`, `experiments` and `contents` show the results.
Those three are imported at their first use, since `--help` should not wait for NumPy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
