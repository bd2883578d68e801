"""The named pipelines, as what each changes from the defaults of `Config`."""

from typing import Any, NamedTuple

DEFAULT = "sift-shallow"


class Preset(NamedTuple):
    summary: str
    settings: dict[str, Any]


_MACRO = {"span": 2, "gap": 2, "learning_rate": 2.0}
_LOWER = {"codewords": 512, "sparsity": 0.02, "selectivity": 0.02}
_UPPER = {"pool": 2, "span": 2, "gap": 2, "samples": 100_000, "learning_rate": 4.0}
_TUNING = {"top_down_samples": 10_000, "backprop_samples": 150_000}
_TUNING_RATES = {1: 0.001, 2: 0.003}  # by depth

_UNSUPERVISED = {
    "sift-shallow": Preset("Dense SIFT coded by one RBM", {"layers": [{}]}),
    "macro-shallow": Preset("2 x 2 SIFTs coded by one RBM", {"layers": [_MACRO]}),
    "sift-deep": Preset("Dense SIFT coded by two RBMs", {"layers": [_LOWER, _UPPER]}),
    "macro-deep": Preset("2 x 2 SIFTs coded by two RBMs", {"layers": [_MACRO | _LOWER, _UPPER]}),
}

PRESETS = _UNSUPERVISED | {
    f"{name}-supervised": Preset(
        f"{summary}, fine-tuned with the labels",
        base | {"fine_tuning": _TUNING | {"backprop_rate": _TUNING_RATES[len(base["layers"])]}},
    )
    for name, (summary, base) in _UNSUPERVISED.items()
}
