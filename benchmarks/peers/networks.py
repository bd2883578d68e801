"""Frozen pretrained networks under a linear classifier, on the splits of `hbow reproduce fields`.

    python -m benchmarks.peers.networks SETS [CACHE]

It downloads both networks, runs them in bfloat16, and writes its table into docs/presets.md.
CACHE keeps the features, so that the same command resumes.
"""

import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional as F
from transformers import Dinov2Model

from benchmarks.splits import collected, sets_in, table, trials
from benchmarks.write_docs import replace
from hbow.flows.experiments.fields import SIZES
from hbow.tasks.descriptors.dinov2 import MEAN, SIDE, SPREAD
from hbow.tasks.kernels.symmetry import VIEWS, viewed

Network = Callable[[Tensor], Tensor]


def resnet18() -> Network:
    stored = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    weights = {name: own.bfloat16() for name, own in stored.items()}

    def layer(x: Tensor, convolution: str, norm: str, stride: int) -> Tensor:
        kernel = weights[f"{convolution}.weight"]
        names = "running_mean", "running_var", "weight", "bias"
        x = F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        return F.batch_norm(x, *(weights[f"{norm}.{name}"] for name in names))

    def features(x: Tensor) -> Tensor:
        x = F.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for block in (f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)):
            shrinks = f"{block}.downsample.0.weight" in weights
            y = layer(x, f"{block}.conv1", f"{block}.bn1", 1 + shrinks).relu()
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
            x = (x + layer(y, f"{block}.conv2", f"{block}.bn2", 1)).relu()
        return x.mean(dim=(2, 3))

    return features


def dinov2() -> Network:
    model = Dinov2Model.from_pretrained("facebook/dinov2-small", dtype=torch.bfloat16).eval()

    def features(x: Tensor) -> Tensor:
        tokens = model(x).last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)

    return features


def seen(network: Network, view: int, path: Path) -> np.ndarray:
    square = Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    pixels = (viewed(np.asarray(square), view) / np.float32(255) - MEAN) / SPREAD
    with torch.inference_mode():
        return (
            network(torch.from_numpy(pixels)[None].permute(0, 3, 1, 2).bfloat16())[0]
            .float()
            .numpy()
        )


def features_of(network: Network, view: int, paths: list[Path], kept: Path) -> np.ndarray:
    if not kept.exists():
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            np.save(kept, list(pool.map(partial(seen, network, view), paths)))
    return np.load(kept)


def accuracy(
    features: np.ndarray, labels: np.ndarray, train: np.ndarray, test: np.ndarray
) -> float:
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    guessed = model.fit(features[train], labels[train]).predict(features[test])
    return 100 * balanced_accuracy_score(labels[test], guessed)


def main(sets: Path, cache: Path) -> None:
    torch.set_num_threads(1)
    networks = {"ResNet-18": resnet18(), "DINOv2-small": dinov2()}
    collections = {data: collected(data, "fast")[1] for data in sets_in(sets)}
    rows: dict[str, dict[str, float]] = defaultdict(dict)
    for count, (name, network) in product((1, VIEWS), networks.items()):
        for data, collection in collections.items():
            paths = [data / sample.path for sample in collection.samples]
            files = [cache / f"{data.name}-{name}-{view}.npy" for view in range(count)]
            views = [features_of(network, view, paths, kept) for view, kept in enumerate(files)]
            features, labels = np.mean(views, axis=0), collection.pictures.labels
            for size in SIZES:
                scores = [
                    accuracy(features, labels, s.train, s.test) for s in trials(collection, size)
                ]
                row = f"{name}{', eight views' * (count > 1)}, {size} a class"
                rows[row][data.name] = float(np.mean(scores))
        text = table("Network", dict(sorted(rows.items(), key=lambda row: " 5 " in row[0])))
        print(text, flush=True)
        replace("presets.md", "networks", text)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        main(Path(sys.argv[1]), Path(sys.argv[2] if sys.argv[2:] else scratch))
