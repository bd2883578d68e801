"""The named pipelines, as what each changes from the defaults of `Config`."""

from typing import Any, NamedTuple

DEFAULT = "sift-shallow"


class Preset(NamedTuple):
    summary: str
    settings: dict[str, Any]


_MACRO = {"span": 2, "gap": 2, "learning_rate": 1.5}
_LOWER = {"codewords": 512}
_UPPER = {"pool": 2, "span": 2, "gap": 2, "stride": 2, "samples": 100_000, "learning_rate": 1.0}
_TUNING = {"top_down_samples": 20_000, "backprop_samples": 200_000}

_UNSUPERVISED = {
    "sift-shallow": Preset("Dense SIFT coded by one RBM", {"layers": [{}]}),
    "macro-shallow": Preset("2 x 2 SIFTs coded by one RBM", {"layers": [_MACRO]}),
    "sift-deep": Preset("Dense SIFT coded by two RBMs", {"layers": [_LOWER, _UPPER]}),
    "macro-deep": Preset("2 x 2 SIFTs coded by two RBMs", {"layers": [_MACRO | _LOWER, _UPPER]}),
}

PRESETS = _UNSUPERVISED | {
    f"{name}-supervised": Preset(
        f"{summary}, fine-tuned with the labels", settings | {"fine_tuning": _TUNING}
    )
    for name, (summary, settings) in _UNSUPERVISED.items()
}
