"""Importing and calling hbow leave the user's process as it was."""

import subprocess
import sys

from tests.harness import ROOT

PROGRAM = """
import gc, os, random, signal, sys, warnings
from pathlib import Path

# Some of these change the process as they are imported, which is not hbow's doing.
import cv2, numba, numpy as np, sklearn.neighbors, sklearn.cluster, threadpoolctl, torch, zarr
import torch._dynamo
from PIL import Image

def state():
    pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    return {
        "pixels": Image.MAX_IMAGE_PIXELS,
        "environment": dict(os.environ),
        "threads": (torch.get_num_threads(), cv2.getNumThreads(), pools),
        "warnings": list(warnings.filters),
        "random": (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()),
        "others": (gc.get_threshold(), np.geterr(), signal.getsignal(signal.SIGTERM)),
    }

torch.set_num_threads(3), cv2.setNumThreads(3), threadpoolctl.threadpool_limits(3)
before = state()
from hbow import HbowClassifier
from tests.pictures import paths_and_labels, small_settings

paths, labels = paths_and_labels(Path(sys.argv[1]))
for preset in ("fast", "cdv-knn", "cd-cnn"):
    model = HbowClassifier(preset, settings=small_settings(preset), n_jobs=2).fit(paths, labels)
    model.predict(paths * 4)
    after = state()
    changed = {name: after[name] for name in before if before[name] != after[name]}
    assert not changed, changed
"""


def test_nothing_global_changes(data):
    command = [sys.executable, "-c", PROGRAM, data]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
