"""hbow's Python API. The names here are public, and nothing else in the distribution is."""

from hbow._estimators import HbowClassifier, HbowTransformer
from hbow._parts import SparseSelectiveRBM, dense_sift

__all__ = ["HbowClassifier", "HbowTransformer", "SparseSelectiveRBM", "dense_sift"]
