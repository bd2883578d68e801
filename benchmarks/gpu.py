"""An RBM epoch and encoding on a GPU, beside the same steps in eager PyTorch.

    python -m benchmarks.gpu

It needs only the maths, cupy and torch. `--device cpu` checks both sides without a GPU.
"""

import argparse
import math

import numpy as np
import torch

from benchmarks.peers.pairs import HEADER, Comparison, in_turn
from hbow_tasks import pooling
from hbow_tasks.backend import Device, gpu_name, resolve_device, to_device, to_host
from hbow_tasks.coding import rbm, training
from hbow_tasks.coding.encoder import Encoder, input_unit
from hbow_tasks.coding.rank_targets import NEGLIGIBLE, power_law
from hbow_tasks.config import Config
from hbow_tasks.descriptors.dense_sift import dense_sift

CONFIG = Config()
LAYER, UNIT = CONFIG.layers[0], input_unit(CONFIG, 0)


def pictures(count: int) -> list[np.ndarray]:
    """Blocks of noise, as a GPU machine may hold no data set; the time does not depend on them."""
    blocks = np.random.default_rng(0).integers(0, 256, (count, 50, 50), np.uint8)
    return list(blocks.repeat(6, axis=1).repeat(6, axis=2))


def torch_epoch(samples: torch.Tensor, start: rbm.Rbm) -> torch.Tensor:
    parts = [torch.tensor(part, device=samples.device) for part in start]
    (weights, hidden_bias, visible_bias), velocities = parts, list(map(torch.zeros_like, parts))
    down, across = (
        torch.tensor(power_law(n, mean)[::-1].copy(), device=samples.device)
        for n, mean in ((LAYER.batch, LAYER.selectivity), (LAYER.codewords, LAYER.sparsity))
    )

    def targets(values: torch.Tensor, law: torch.Tensor) -> torch.Tensor:
        winners = values.topk(len(law), dim=1).indices
        return torch.zeros_like(values).scatter_(1, winners, law.expand_as(winners))

    batches = torch.randperm(len(samples), device=samples.device).reshape(-1, LAYER.batch)
    for step, rows in enumerate(batches):
        data = samples[rows] * UNIT
        hidden = torch.addmm(hidden_bias, data, weights).sigmoid_()
        wanted = targets(targets(hidden.T, down).T + NEGLIGIBLE * hidden, across)
        positive = hidden.lerp(wanted, LAYER.target_weight)
        model = torch.addmm(visible_bias, hidden, weights.T).sigmoid_()
        negative = torch.addmm(hidden_bias, model, weights).sigmoid_()
        by_hidden, by_visible = (positive - negative).mean(0), (data - model).mean(0)
        slope = (data.T @ positive - model.T @ negative) / len(data)
        slope -= data.mean(0).outer(by_hidden) + by_visible.outer(hidden.mean(0))
        slopes = slope, by_hidden - data.mean(0) @ slope, by_visible - slope @ hidden.mean(0)
        rate = LAYER.learning_rate * min(2 - 2 * step / len(batches), 1)
        rate *= LAYER.clip / slope.norm().clamp(min=LAYER.clip)
        for part, velocity, change in zip(parts, velocities, slopes, strict=True):
            part += velocity.mul_(LAYER.momentum).add_(change * rate)
    return weights.cpu()


def torch_signatures(grids: list[np.ndarray], layer: rbm.Rbm, place: str) -> np.ndarray:
    weights, bias = (torch.tensor(part, device=place) for part in layer[:2])
    batch = torch.from_numpy(np.stack(grids)).to(place) * UNIT
    codes = torch.nn.functional.normalize((batch @ weights + bias).sigmoid_(), dim=3)
    side = pooling.finest_side(CONFIG.pooling)
    levels = [
        torch.nn.functional.adaptive_max_pool2d(codes.permute(0, 3, 1, 2), side),
    ]
    levels += [
        torch.nn.functional.adaptive_max_pool2d(levels[0], n) for n in CONFIG.pooling.grids[1:]
    ]
    pooled = torch.cat([level.permute(0, 2, 3, 1).flatten(1) for level in levels], dim=1)
    return (pooled / pooled.amax(1, keepdim=True) * 127 + 0.5).byte().cpu().numpy()


def main(device: Device, images: int, batches: int) -> None:
    place = "cuda" if device == "gpu" else "cpu"
    torch.backends.cuda.matmul.allow_tf32 = True
    grids = [dense_sift(picture, CONFIG.descriptor) for picture in pictures(images)]
    rows = np.resize(np.concatenate(grids).reshape(-1, 128), (batches * LAYER.batch, 128))
    ours, theirs = to_device(rows, device), torch.from_numpy(rows).to(place)

    def epoch() -> rbm.Rbm:
        return rbm.Rbm(*map(to_host, training.train(ours, UNIT, LAYER, 0)[0]))

    start = rbm.initial(
        rows.mean(axis=0) * UNIT, LAYER.codewords, LAYER.sparsity, np.random.default_rng(0)
    )
    layer = epoch()
    assert math.isclose(
        torch_epoch(theirs, start).norm(), np.linalg.norm(layer.weights), rel_tol=0.2
    )
    print(f"{gpu_name() if device == 'gpu' else 'CPU'}\n\n{HEADER}")
    times = in_turn(epoch, lambda: torch_epoch(theirs, start))
    print(Comparison(f"RBM epoch, {len(rows):,} × 128 → 2,048", "Eager PyTorch", *times).row())

    encoder = Encoder([layer], CONFIG, device)
    sides = lambda: encoder.signatures(grids), lambda: torch_signatures(grids, layer, place)
    assert np.corrcoef([side().ravel() for side in sides])[0, 1] > 0.99
    print(
        Comparison("Encoding and pooling an image", "Eager PyTorch", *in_turn(*sides, images)).row()
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu")
    chosen = resolve_device(parser.parse_args().device)
    main(chosen, *((256, 800) if chosen == "gpu" else (4, 20)))
