"""hbow's Python API. The names here are public, and nothing else in the distribution is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hbow._estimators import HbowClassifier, HbowTransformer
    from hbow._parts import SparseSelectiveRBM, dense_sift

__all__ = ["HbowClassifier", "HbowTransformer", "SparseSelectiveRBM", "dense_sift"]


def __getattr__(name: str) -> Any:
    """Imported at first use, so that the command and the maths do not wait for scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module 'hbow' has no attribute {name!r}")
    return getattr(import_module("hbow._estimators" if "Hbow" in name else "hbow._parts"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
