from . import distances as distances
from .audit.cases import compare_cases as compare_cases
from .audit.rates import group_rates as group_rates
from .data.examples import load_example as load_example
from .data.spec import Spec as Spec
from .errors import FairlabWarning as FairlabWarning
from .errors import InputError as InputError
from .io.reading import read_table as read_table
from .metrics.checks import check_metrics as check_metrics
from .metrics.pairs.collection import Pairs as Pairs
from .metrics.registry import fit_metric as fit_metric
from .report.analysis import Analysis as Analysis
from .rules.daar import DAAR as DAAR
from .rules.scorecard import Scorecard as Scorecard
from .rules.scores import discrimination_score as discrimination_score
from .rules.scores import inclusion_score as inclusion_score

__version__: str
