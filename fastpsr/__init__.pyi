# The public names. Type checkers read this file, and so does lazy_loader in __init__.py.

from . import plots as plots
from ._version import __version__ as __version__
from .backends.base import Backend as Backend
from .backends.kinds import load_backend as load_backend
from .calibration.affine import AffineModel as AffineModel
from .calibration.conditional import ConditionalModel as ConditionalModel
from .calibration.fit import fit as fit
from .calibration.model import Convergence as Convergence, Model as Model, Training as Training
from .calibration.model_file import load_model as load_model
from .calibration.pav import PavModel as PavModel
from .calibration.spline import SplineModel as SplineModel
from .calibration.tandem import TandemModel as TandemModel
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
from .evaluation.clipping import elub as elub
from .evaluation.compare import compare as compare
from .evaluation.comparison import Comparison as Comparison, Differences as Differences
from .evaluation.curve_sets import curves as curves
from .evaluation.curves import Curves as Curves
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.points import (
    Bootstrap as Bootstrap,
    Decomposition as Decomposition,
    FixedPoint as FixedPoint,
    OperatingPoint as OperatingPoint,
)
from .evaluation.results import Evaluation as Evaluation, Group as Group
from .evaluation.worst import worst as worst
from .evaluation.worst_results import (
    Worst as Worst,
    WorstSpeaker as WorstSpeaker,
    WorstTrial as WorstTrial,
)
from .experiments.accuracy import (
    Accuracy as Accuracy,
    FoldAccuracy as FoldAccuracy,
    accuracy as accuracy,
)
from .experiments.cross_validation import cross_validate as cross_validate
from .experiments.selection.results import Candidate as Candidate, Selection as Selection
from .experiments.selection.select import select as select
from .experiments.sweeps.results import Sweep as Sweep, SweepCell as SweepCell
from .experiments.sweeps.sweep import sweep as sweep
from .experiments.tables.rows import TabulationRow as TabulationRow
from .experiments.tables.table import table as table
from .experiments.tables.tabulation import Tabulation as Tabulation
from .identification.identify import identify as identify
from .identification.results import (
    Identification as Identification,
    OpenSetPoint as OpenSetPoint,
    RankRate as RankRate,
)
from .notes.note import Note as Note
from .protocols.plans import Protocol as Protocol
from .reporting.report import report as report
from .roc.dcf import Application as Application
from .roc.elub import Bounds as Bounds
from .roc.pav import Pav as Pav, pav as pav
from .roc.tandem import Tandem as Tandem
from .rules.family import Rule as Rule
from .rules.objective import objective as objective
from .scores.describe import describe as describe
from .scores.load import load as load, verify as verify
from .scores.scores import Scores as Scores
from .verification.scorer import PreparedSide as PreparedSide, Scorer as Scorer
from .verification.training import fit_backend as fit_backend
from .writing.apply import apply as apply, save as save
from .writing.simulator import simulate as simulate
