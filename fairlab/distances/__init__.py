"""Fair distances as torch modules. They work on tensors; `fairlab.fit_metric` fits them to named columns."""

from fairlab.distances.base import Distance
from fairlab.distances.euclidean import EuclideanDistance, ProtectedEuclideanDistance
from fairlab.distances.explore import EXPLOREDistance
from fairlab.distances.mahalanobis import MahalanobisDistances, SquaredEuclideanDistance
from fairlab.distances.protected import LogisticRegSensitiveSubspace, MeanDifferenceSubspace
from fairlab.distances.subspace import SensitiveSubspaceDistance, SVDSensitiveSubspaceDistance
from fairlab.distances.wasserstein import WassersteinDistance

__all__ = [
    "Distance",
    "EXPLOREDistance",
    "EuclideanDistance",
    "LogisticRegSensitiveSubspace",
    "MahalanobisDistances",
    "MeanDifferenceSubspace",
    "ProtectedEuclideanDistance",
    "SVDSensitiveSubspaceDistance",
    "SensitiveSubspaceDistance",
    "SquaredEuclideanDistance",
    "WassersteinDistance",
]
