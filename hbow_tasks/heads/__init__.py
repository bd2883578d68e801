"""The classifiers, by the name that the setting `classifier` gives."""

from hbow.tasks.heads.cnn import Cnn
from hbow.tasks.heads.head import Head
from hbow.tasks.heads.svm import Svm
from hbow.tasks.heads.vote import Vote

HEADS: dict[str, type[Head]] = {"svm": Svm, "knn": Vote, "cnn": Cnn}
