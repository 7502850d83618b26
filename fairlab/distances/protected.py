"""SHIM"""

from fairlab.distances.subspace import _DENSE_COLUMNS as _DENSE_COLUMNS
from fairlab.distances.subspace import _MOST_LEVELS as _MOST_LEVELS
from fairlab.distances.subspace import Attribute as Attribute
from fairlab.distances.subspace import AttributeSubspace as AttributeSubspace
from fairlab.distances.subspace import LogisticRegSensitiveSubspace as LogisticRegSensitiveSubspace
from fairlab.distances.subspace import MeanDifferenceSubspace as MeanDifferenceSubspace
from fairlab.distances.subspace import Rows as Rows
from fairlab.distances.subspace import _attribute_matrix as _attribute_matrix
from fairlab.distances.subspace import _attributes as _attributes
from fairlab.distances.subspace import _column_scales as _column_scales
from fairlab.distances.subspace import _fit_model as _fit_model
