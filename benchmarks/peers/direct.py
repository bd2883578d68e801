"""The maths of a `sift-shallow` run, in memory and on threads: no Prefect, dask or zarr.

    python -m benchmarks.peers.direct SCENES15 TRIALS

It prints its mean class-wise accuracy, which is that of `hbow run`.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from hbow_tasks import config_reader, images, splits
from hbow_tasks.classify import gram, metrics, svm
from hbow_tasks.coding import hierarchy
from hbow_tasks.coding.encoder import Encoder
from hbow_tasks.descriptors.grids import grids

CONFIG = config_reader.build(config_reader.preset_settings("sift-shallow"))
STRIPE = 1024


def describe(path: Path) -> tuple[str, np.ndarray]:
    image = images.decode(path.read_bytes(), CONFIG.images.max_side)
    return images.digest(image), grids(image, CONFIG.images, [CONFIG.descriptor])[0]


def main(data: str, trials: int, pool: ThreadPoolExecutor) -> None:
    paths = sorted(Path(data).glob("*/*.*"))
    labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    digests, described = zip(*pool.map(describe, paths), strict=True)
    by_digest, seed = dict(zip(digests, described, strict=True)), splits.derive_seed(0, "layer", 0)
    chosen = [by_digest[d] for d in hierarchy.images_to_sample(digests, CONFIG.layers[0], seed)]
    samples = hierarchy.sample(enumerate(chosen), len(chosen), [], CONFIG, seed, "cpu")
    encoder = Encoder(
        [hierarchy.learn_layer(samples, 0, CONFIG, seed, "cpu", spare_core=True)[0]], CONFIG
    )
    signatures = np.concatenate(list(pool.map(lambda grid: encoder.signatures([grid]), described)))
    cosines, parts = np.empty((len(paths),) * 2, np.float32), svm.blocks(len(paths), STRIPE)

    def fill(rows: slice, columns: slice) -> None:
        own = signatures[rows]
        cosines[rows, columns] = (
            gram.cosines_among(own) if rows == columns else gram.cosines(own, signatures[columns])
        )
        cosines[columns, rows] = cosines[rows, columns].T

    def trial(number: int) -> float:
        sides, own_seed = [range(len(paths))] * 2, splits.derive_seed(0, "trial", number)
        _, train, test = splits.draw(digests, labels, *sides, 100, own_seed)
        columns, problem = cosines[:, train], svm.Problem(labels[train], labels.max() + 1, 10)
        scores = svm.fit_gram(columns[train], problem).scores(columns[test])
        return metrics.summary(scores, labels[test])["accuracy"]

    list(
        pool.map(
            lambda pair: fill(*pair), [(a, b) for a in parts for b in parts if b.start <= a.start]
        )
    )
    print(np.mean(list(pool.map(trial, range(trials)))))


if __name__ == "__main__":
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as threads:
        main(sys.argv[1], int(sys.argv[2]), threads)
