"""Logistic regression on a frozen ResNet-18, on ONNX Runtime and every core.

    python -m benchmarks.peers.resnet_script run GRAPH SCENES15 TRIALS
    python -m benchmarks.peers.resnet_script predict GRAPH FOLDER

`run` prints its mean class-wise accuracy, and saves the last trial's classifier beside GRAPH, which
`predict` then uses.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.peers.frozen import Network, square

PER_CLASS = 100


def features(graph: Path, paths: list[Path]) -> np.ndarray:
    network = Network(graph.read_bytes())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.array(list(pool.map(lambda path: network(square(path)), paths)))


def run(graph: Path, data: str, trials: str) -> None:
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import balanced_accuracy_score

    paths, rng = sorted(Path(data).glob("*/*.*")), np.random.default_rng(0)
    labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    rows, accuracies = features(graph, paths), []
    for _ in range(int(trials)):
        train = np.concatenate(
            [rng.permutation(np.flatnonzero(labels == c))[:PER_CLASS] for c in set(labels)]
        )
        test = np.setdiff1d(range(len(labels)), train)
        model = LogisticRegression(max_iter=1000).fit(rows[train], labels[train])
        accuracies.append(balanced_accuracy_score(labels[test], model.predict(rows[test])))
    np.savez(graph.with_suffix(".npz"), weights=model.coef_, bias=model.intercept_)
    print(np.mean(accuracies))


def predict(graph: Path, folder: str) -> None:
    paths, head = sorted(Path(folder).iterdir()), np.load(graph.with_suffix(".npz"))
    scores = features(graph, paths) @ head["weights"].T + head["bias"]
    for path, label in zip(paths, scores.argmax(axis=1), strict=True):
        print(path, label)


if __name__ == "__main__":
    {"run": run, "predict": predict}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
