"""The coders, by the name that `layers.N.coder` gives."""

from hbow.tasks.coders.baselines import HardKMeans, SoftKMeans, SparseCoding
from hbow.tasks.coders.coder import Coder
from hbow.tasks.coders.gradients import CdVectors, Residuals
from hbow.tasks.coders.hidden_units import HiddenUnits
from hbow.tasks.coders.peaks import Peaks
from hbow.tasks.coders.whitened import WhitenedKMeans, WhitenedPatches

CODERS: dict[str, type[Coder]] = {
    "rbm": HiddenUnits,
    "cd": CdVectors,
    "residual": Residuals,
    "whitened": WhitenedPatches,
    "whitened-kmeans": WhitenedKMeans,
    "peaks": Peaks,
    "kmeans-hard": HardKMeans,
    "kmeans-soft": SoftKMeans,
    "sparse-coding": SparseCoding,
}
