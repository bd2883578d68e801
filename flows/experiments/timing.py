"""The time of each stage of `cd-cnn` for one image, which does not depend on the weights."""

import time
from collections.abc import Sequence

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from hbow_tasks.classify import cnn_extra
from hbow_tasks.coding import hierarchy
from hbow_tasks.coding.gradients import GradientRbm
from hbow_tasks.config import Config
from hbow_tasks.descriptors.grids import grids


def stage_times(config: Config, pictures: Sequence[Image.Image], classes: int) -> dict[str, float]:
    cnn, rng = cnn_extra.cnn(), np.random.default_rng(0)
    layers = [
        GradientRbm(*(rng.random(shape, np.float32) for shape in shapes))
        for shapes in hierarchy.shapes(config)
    ]
    network, marks = cnn.Network(config, layers, classes), []
    with threadpool_limits(1), cnn.torch.inference_mode():
        for picture in pictures:
            start = time.perf_counter()
            described = np.stack(grids(picture, config.images, [config.descriptor]))
            after_descriptor = time.perf_counter()
            maps = network.first_layer(described)
            after_layer = time.perf_counter()
            network(maps)
            marks.append((start, after_descriptor, after_layer, time.perf_counter()))
    medians = (1000 * np.median(np.diff(marks), axis=0)).tolist()
    return dict(zip(("descriptor_ms", "cd_layer_ms", "network_ms"), medians, strict=True)) | {
        "total_ms": sum(medians),
        "thousand_parameters": network.parameter_count() / 1000,
    }
