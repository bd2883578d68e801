"""The named pipelines, as what each changes from the defaults of `Config`."""

from typing import Any, NamedTuple

DEFAULT = "fast"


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

_BINARY_RBM = {
    "coder": "cd",
    "regulariser": "none",
    "sparsity": 0.5,
    "centring": False,
    "learning_rate": 0.1,
    "weight_decay": 0.0001,
    "samples": 100_000,
}


def _rbm(codewords: int, mean: float, **settings: Any) -> dict[str, Any]:
    return {
        "codewords": codewords,
        "sparsity": mean,
        "selectivity": mean,
        "samples": 60_000,
    } | settings


_LARGE = {"patch": 32, "smoothing": 1.2, "contrast": 0.01}
_MIDDLE = {"patch": 24, "smoothing": 0.9}
_TEXTURE = {"smoothing": 0.0, "contrast": 0.005, "root": True}
_RESIDUAL = _rbm(64, 0.05, coder="residual", samples=100_000)
_WIDE = {"grids": [3], "overlap": 0.55}
_SHAPE = {
    "images": {"min_side": 128},
    "descriptor": _LARGE,
    "layers": [_RESIDUAL | _MACRO | {"code_length": 6144}],
    "pooling": _WIDE,
}
_COLOUR = {
    "weight": 2.0,
    "descriptor": {"kind": "colour", "patch": 32},
    "layers": [_rbm(256, 0.04)],
    "pooling": {"grids": [3], "overlap": 0.75},
}
_CHOSEN = {"C": "auto", "bias": "shrunk", "balance": True, "weigh_channels": True}
_DEEP_RESIDUAL = {
    "weight": 0.6,
    "descriptor": _MIDDLE,
    "layers": [_rbm(128, 0.08), _RESIDUAL | _MACRO | {"pool": 3, "gap": 3, "code_length": 6144}],
    "pooling": _WIDE,
}
_FINE = {
    "descriptor": _TEXTURE,
    "layers": [_RESIDUAL],
    "pooling": {"grids": [2], "overlap": 0.5},
}
_DEEP = {
    "weight": 3.0,
    "descriptor": {"step": 4},
    "layers": [
        _rbm(128, 0.08),
        _rbm(2048, 0.01, pool=4, span=3, gap=3, stride=3, learning_rate=4.0),
    ],
    "pooling": {"grids": [4], "overlap": 0.8},
}
_DENSE_RESIDUAL = {
    "weight": 0.6,
    "descriptor": _DEEP["descriptor"],
    "layers": [
        _rbm(64, 0.1),
        _RESIDUAL | _MACRO | {"pool": 4, "span": 3, "gap": 4, "stride": 2, "code_length": 6144},
    ],
    "pooling": _WIDE,
}

PRESETS |= {
    "fast": Preset(
        "The most accuracy for the least time: shape, colour and texture",
        _SHAPE | {"channels": [_COLOUR, _FINE], "svm": _CHOSEN},
    ),
    "best": Preset(
        "The highest accuracy: six channels of shape, texture and colour",
        _SHAPE
        | {"channels": [_COLOUR, _FINE, _DEEP_RESIDUAL, _DEEP, _DENSE_RESIDUAL], "svm": _CHOSEN},
    ),
    "cdv-knn": Preset(
        "Mean CD vectors of FREAK in selective-search regions, and a nearest-neighbour vote",
        {
            "classifier": "knn",
            "descriptor": {"kind": "freak"},
            "layers": [_BINARY_RBM | {"codewords": 100, "code_length": 512}],
        },
    ),
    "cd-cnn": Preset(
        "CD vectors of LBP8 at each pixel, and a small CNN; needs the `cnn` extra",
        {
            "classifier": "cnn",
            "images": {"max_side": 256, "square": True},
            "descriptor": {"kind": "lbp8", "step": 1},
            "layers": [_BINARY_RBM | {"codewords": 2}],
        },
    ),
}
