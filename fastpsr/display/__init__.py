"""Results as lines and tables for a person to read, in the terminal or in a report.

`parts` has what they are made of, and `measurements` names and writes one figure. `evaluations`
(with `groups`), `experiments`, `worst` and `contents` show the commands' results. For `table`,
`entries` picks the figures, `records` makes data of them, and `tables` lays them out for `typeset`.
Each is imported at its first use, since `--help` should not wait for NumPy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
