# The public names. Type checkers read this file, and so does lazy_loader in __init__.py.

from . import plots as plots
from ._version import __version__ as __version__
from .bounds import Bounds as Bounds
from .comparison import Comparison as Comparison, Differences as Differences, compare as compare
from .crossvalidation import cross_validate as cross_validate
from .errors import (
    ClusterError as ClusterError,
    CollapseError as CollapseError,
    FastpsrError as FastpsrError,
    FastpsrWarning as FastpsrWarning,
    FitError as FitError,
    InputError as InputError,
    OutputError as OutputError,
    SeparationError as SeparationError,
)
from .fitting.training import fit as fit
from .inventory import describe as describe
from .io.loading import load as load, verify as verify
from .io.writing import apply as apply, save as save
from .isotonic import Pav as Pav, pav as pav
from .metrics import elub as elub, evaluate as evaluate
from .models.base import Convergence as Convergence, Model as Model, Training as Training
from .models.files import load_model as load_model
from .models.kinds import (
    AffineModel as AffineModel,
    ConditionalModel as ConditionalModel,
    PavModel as PavModel,
)
from .objectives import objective as objective
from .protocols import Application as Application
from .reporting import report as report
from .results import (
    Bootstrap as Bootstrap,
    Decomposition as Decomposition,
    Evaluation as Evaluation,
    Group as Group,
    OperatingPoint as OperatingPoint,
    Protocol as Protocol,
)
from .rules import Rule as Rule
from .scores import Scores as Scores
from .selecting.choice import select as select
from .selecting.outcome import Candidate as Candidate, Selection as Selection
from .simulation import simulate as simulate
from .sweeping.grid import sweep as sweep
from .sweeping.outcome import Sweep as Sweep, SweepCell as SweepCell
from .tracing import Curves as Curves, curves as curves
