"""SHIM"""

from fairlab.metrics.transport import BATCH as BATCH
from fairlab.metrics.transport import EPOCHS as EPOCHS
from fairlab.metrics.transport import FEW_PEOPLE as FEW_PEOPLE
from fairlab.metrics.transport import FEWEST_STEPS as FEWEST_STEPS
from fairlab.metrics.transport import HIDDEN as HIDDEN
from fairlab.metrics.transport import MOST_STEPS as MOST_STEPS
from fairlab.metrics.transport import OFFSET_PRIOR as OFFSET_PRIOR
from fairlab.metrics.transport import RATE as RATE
from fairlab.metrics.transport import VECTOR_PRIOR as VECTOR_PRIOR
from fairlab.metrics.transport import Network as Network
from fairlab.metrics.transport import _adam as _adam
from fairlab.metrics.transport import _batches as _batches
