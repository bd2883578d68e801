"""The one description of a pipeline, which drives every command and the Python API."""

import math
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_INPUTS = 65_536  # int32 holds a sum of this many products of bytes


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Images(Section):
    max_side: int = Field(
        default=300, ge=16, le=1024, description="Larger pictures shrink to this."
    )
    enlarge: bool = Field(default=False, description="Smaller pictures grow to `max_side` too.")


class Descriptor(Section):
    patch: int = Field(
        default=16, ge=8, le=128, multiple_of=4, description="Side of a patch, in pixels."
    )
    step: int = Field(default=8, ge=2, le=128, description="Pixels between patches.")
    smoothing: float = Field(
        default=0.6, ge=0, le=16, description="Gaussian blur first, in pixels."
    )
    contrast: float = Field(
        default=0.03, ge=1e-6, le=1, description="Patches with weaker gradients are scaled down."
    )
    norm: Literal["l2", "l1"] = Field(default="l2", description="The paper's is `l1`.")


class Layer(Section):
    coder: Literal["rbm", "kmeans-hard", "kmeans-soft", "sparse-coding"] = Field(
        default="rbm", description="The others are baselines, for a pipeline of one layer."
    )
    codewords: int = Field(default=2048, ge=1, le=16384, description="Hidden units.")
    source: str = Field(
        default="", description="Take the layer from this model file or results folder."
    )
    pool: int = Field(
        default=1, ge=1, le=8, description="First take the max of pool × pool inputs."
    )
    span: int = Field(
        default=1, ge=1, le=4, description="Then join span × span of them side by side."
    )
    gap: int = Field(default=1, ge=1, le=16, description="Positions between the joined inputs.")
    stride: int = Field(default=1, ge=1, le=16, description="Positions between outputs.")
    samples: int = Field(default=200_000, ge=2, le=5_000_000, description="Inputs to learn from.")
    epochs: int = Field(default=1, ge=1, le=1000, description="Passes over the samples.")
    batch: int = Field(default=256, ge=2, le=4096, description="Samples an update.")
    learning_rate: float = Field(default=3.0, gt=0, description="ε of Eq. 11.")
    momentum: float = Field(default=0.9, ge=0, lt=1, description="Share of the last update kept.")
    centring: bool = Field(
        default=True, description="Centre the units in each update. Not in the paper."
    )
    clip: float = Field(
        default=3.0, gt=0, description="A longer gradient is cut to this length. Not in the paper."
    )
    weight_decay: float = Field(default=0.0, ge=0, le=1, description="l2 penalty on the weights.")
    regulariser: Literal["joint", "sparse", "selective", "mean", "none"] = Field(
        default="joint", description="Rank targets of Eq. 13 on both axes or one; `mean` is Eq. 12."
    )
    sparsity: float = Field(
        default=0.01, gt=0, le=0.5, description="μ over the codewords of a sample."
    )
    selectivity: float = Field(
        default=0.01, gt=0, le=0.5, description="μ over a codeword's samples."
    )
    target_weight: float = Field(default=0.3, ge=0, le=1, description="φ = η / ε of Eq. 11.")

    @property
    def geometry(self) -> tuple[str, int, int, int, int]:
        """All that encoding reads, beside the weights."""
        return self.coder, self.pool, self.span, self.gap, self.stride


class FineTuning(Section):
    top_down_samples: int = Field(
        default=0,
        ge=0,
        le=10**9,
        description="Windows for top-down learning (Eq. 14 to 16); 0 skips it.",
    )
    top_down_rate: float = Field(default=0.01, gt=0, description="ε of Eq. 16.")
    top_down_weight: float = Field(
        default=0.1, ge=0, le=1, description="φ of Eq. 15, and η / ε of Eq. 16."
    )
    backprop_samples: int = Field(
        default=0, ge=0, le=10**9, description="Windows for back-propagation; 0 skips it."
    )
    backprop_rate: float = Field(
        default=0.003, gt=0, description="Adam's first step for the layers."
    )
    classifier_rate: float = Field(
        default=0.05, gt=0, description="The same for the softmax above them."
    )
    bag: int = Field(
        default=1,
        ge=1,
        le=1024,
        description="Windows of one image that are max-pooled before the "
        "softmax. The paper's is 1.",
    )
    batch: int = Field(default=512, ge=2, le=16384, description="Windows an update.")
    images: int = Field(default=4000, ge=2, description="The most training images that are held.")


class Pooling(Section):
    competition: bool = Field(
        default=True, description="l2-normalise the code at each position first. Not in the paper."
    )
    grids: list[Annotated[int, Field(ge=1, le=8)]] = Field(
        default=[4, 2, 1],
        min_length=1,
        max_length=8,
        description="Cells a side at each pyramid level.",
    )

    @model_validator(mode="after")
    def _share_a_small_grid(self) -> Self:
        if math.lcm(*self.grids) > 24:
            raise ValueError("the grids must all divide one number up to 24, as [4, 2, 1] do")
        return self


class Svm(Section):
    C: float = Field(default=10.0, ge=1e-6, le=1e6, description="Cost of a margin violation.")
    gram_limit: int = Field(
        default=10_000,
        ge=0,
        le=50_000,
        description="With more images, stream instead of a Gram matrix.",
    )


class Config(Section):
    seed: int = Field(default=0, ge=0, lt=2**63, description="Root of every random choice.")
    shard_images: int = Field(
        default=512,
        ge=1,
        le=8192,
        description="Images a task. It bounds memory and changes no result.",
    )
    dictionary: Literal["shared", "per-trial"] = Field(
        default="shared",
        description="Learn it once from all images without labels, or from each trial's "
        "training images alone.",
    )
    images: Images = Images()
    descriptor: Descriptor = Descriptor()
    layers: list[Layer] = Field(default=[Layer()], min_length=1, max_length=8)
    fine_tuning: FineTuning = FineTuning()
    pooling: Pooling = Pooling()
    svm: Svm = Svm()

    @property
    def supervised(self) -> bool:
        return bool(self.fine_tuning.top_down_samples or self.fine_tuning.backprop_samples)

    @property
    def signature_length(self) -> int:
        return sum(grid**2 for grid in self.pooling.grids) * self.layers[-1].codewords

    @model_validator(mode="after")
    def _layers_fit_together(self) -> Self:
        baseline = any(layer.coder != "rbm" for layer in self.layers)
        if baseline and (len(self.layers) > 1 or self.supervised):
            raise ValueError("only the coder 'rbm' can be stacked or fine-tuned")
        for number, (below, layer) in enumerate(pairwise(self.layers), 1):
            if below.codewords * layer.span**2 > MAX_INPUTS:
                raise ValueError(
                    f"layers.{number} would have over {MAX_INPUTS} inputs; lower its span or the "
                    "codewords below it"
                )
        return self
