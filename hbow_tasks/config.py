"""The one description of a pipeline, which drives every command and the Python API."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hbow_tasks import config_rules

BITS = {"lbp8": 8, "lbp16": 16, "lbp8-colour": 8, "brisk": 512, "freak": 512, "brisk16": 16}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)
    ADDED: ClassVar[tuple[str, ...]] = ()  # the settings that the first stores did not have

    def identity(self) -> dict[str, Any]:
        """For keys. An added setting counts once it is changed, so stored work stays valid."""
        fields = type(self).model_fields
        unused = {name for name in self.ADDED if getattr(self, name) == fields[name].default}
        return self.model_dump(exclude=unused)


class Images(Section):
    ADDED = ("min_side", "square")
    max_side: int = Field(
        default=300, ge=16, le=1024, description="Larger pictures shrink to this."
    )
    enlarge: bool = Field(default=False, description="Smaller pictures grow to `max_side` too.")
    min_side: int = Field(
        default=0, ge=0, le=1024, description="Pictures that are smaller still grow to this."
    )
    square: bool = Field(default=False, description="Stretch every picture to `max_side` square.")


class Descriptor(Section):
    ADDED = ("kind", "root", "upright")
    kind: Literal[
        "sift", "colour", "lbp8", "lbp16", "lbp8-colour", "brisk", "freak", "brisk16", "grey", "rgb"
    ] = Field(default="sift", description="The last two are bare pixels, for the CNN.")
    patch: int = Field(
        default=16, ge=8, le=128, multiple_of=4, description="Side of a SIFT or colour patch."
    )
    step: int = Field(default=8, ge=1, le=128, description="Pixels between patches.")
    smoothing: float = Field(
        default=0.6, ge=0, le=16, description="Gaussian blur before SIFT, in pixels."
    )
    contrast: float = Field(
        default=0.03, ge=1e-6, le=1, description="Patches with weaker gradients are scaled down."
    )
    norm: Literal["l2", "l1"] = Field(default="l2", description="The paper's is `l1`.")
    root: bool = Field(default=False, description="Take the square root of each SIFT bin.")
    upright: bool = Field(
        default=True, description="BRISK and FREAK do not turn with the local gradient."
    )

    @property
    def planes(self) -> int:
        """Each colour plane has a code of its own, and they share one RBM."""
        return 3 if self.kind in ("lbp8-colour", "rgb") else 1

    @property
    def bits(self) -> int:
        """Of one plane's code; 0 if it is not binary."""
        return BITS.get(self.kind, 0)

    @property
    def is_pixels(self) -> bool:
        return self.kind in ("grey", "rgb")


class Layer(Section):
    ADDED = ("code_length", "gibbs_steps", "rank")
    coder: Literal["rbm", "cd", "residual", "kmeans-hard", "kmeans-soft", "sparse-coding"] = Field(
        default="rbm",
        description="The code is the RBM's hidden units or, in the top layer, its gradient: plain "
        "(`cd`) or normalised (`residual`). The rest are baselines of one layer.",
    )
    codewords: int = Field(default=2048, ge=1, le=16384, description="Hidden units.")
    code_length: int = Field(
        default=4096,
        ge=2,
        le=2**17,
        description="A longer gradient is projected on its principal directions to fit this.",
    )
    rank: int = Field(
        default=0,
        ge=0,
        le=96,
        multiple_of=16,
        description="Above 0, a lone RBM on single l2 SIFTs encodes faster: through this many "
        "principal directions of its weights, and a rough sigmoid. Not in the paper.",
    )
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
    gibbs_steps: int = Field(default=1, ge=1, le=100, description="The k of CD-k.")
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
    def geometry(self) -> tuple[str | int, ...]:
        """All that encoding reads, beside the weights and `rank`."""
        steps = (self.gibbs_steps,) if self.coder == "cd" else ()
        return self.coder, self.pool, self.span, self.gap, self.stride, *steps

    @property
    def codes_gradient(self) -> bool:
        return self.coder in ("cd", "residual")

    def kept(self, inputs: int) -> tuple[int, int]:
        """The rows (hidden) and columns (visible) of a gradient that fit `code_length`."""
        units, length = self.codewords, self.code_length
        if self.coder == "cd" and units * inputs > length:
            units = min(units, length // min(inputs, math.isqrt(2 * length)))
        return units, max(min(inputs, length // units), 1)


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
    ADDED = ("overlap",)
    competition: bool = Field(
        default=True, description="l2-normalise the code at each position first. Not in the paper."
    )
    grids: list[Annotated[int, Field(ge=1, le=8)]] = Field(
        default=[4, 2, 1],
        min_length=1,
        max_length=8,
        description="Cells a side at each pyramid level.",
    )
    overlap: float = Field(
        default=0.0,
        ge=0,
        le=4,
        description="Above 0, cells are Gaussian windows with this σ, counted in cells.",
    )

    @model_validator(mode="after")
    def _share_a_small_grid(self) -> Self:
        if math.lcm(*self.grids) > 24:
            raise ValueError("the grids must all divide one number up to 24, as [4, 2, 1] do")
        return self


class Channel(Section):
    """One more way of describing and coding a picture, joined to the signature."""

    weight: float = Field(
        default=1.0, gt=0, le=100, description="Its weight in the cosine; the main one has 1."
    )
    descriptor: Descriptor = Descriptor()
    layers: list[Layer] = Field(default=[Layer()], min_length=1, max_length=8)
    pooling: Pooling = Pooling()


class Svm(Section):
    ADDED = ("tolerance", "bias", "balance", "weigh_channels")
    C: Annotated[float, Field(ge=1e-6, le=1e6)] | Literal["auto"] = Field(
        default=10.0,
        description='Cost of a margin violation; "auto" cross-validates on the training images.',
    )
    tolerance: float = Field(
        default=0.01,
        ge=1e-4,
        le=1,
        description="The Gram solver stops below this violation of a margin.",
    )
    bias: Literal["free", "shrunk"] = Field(
        default="free",
        description="`shrunk` turns each class's weights towards the mean of its images.",
    )
    balance: bool = Field(
        default=False, description="Raise small classes' scores, as far as cross-validation likes."
    )
    weigh_channels: bool = Field(
        default=False, description="Scale each channel's weight by how well it tells classes apart."
    )
    gram_limit: int = Field(
        default=10_000,
        ge=0,
        le=50_000,
        description="With more images, stream instead of a Gram matrix.",
    )


class Regions(Section):
    count: int = Field(default=32, ge=1, le=64, description="The most regions of a picture.")
    side: int = Field(
        default=150, ge=16, le=1024, description="Selective search sees the picture at this size."
    )
    search: Literal["single", "fast"] = Field(
        default="single", description="One grouping strategy, or OpenCV's `fast` set of them."
    )


class Knn(Section):
    neighbours: int = Field(default=15, ge=1, le=1000, description="Votes of each region.")
    whiten: int = Field(
        default=64,
        ge=0,
        le=4096,
        description="Principal directions to keep and whiten; 0 for none. Not in the paper.",
    )
    place: float = Field(
        default=3.0,
        ge=0,
        le=100,
        description="Weight of a region's box in the distance. Not in the paper.",
    )
    exemplars: int = Field(
        default=200_000, ge=2, le=10**7, description="The most training regions that are kept."
    )


class Cnn(Section):
    cell: int = Field(
        default=4,
        ge=1,
        le=64,
        description="The input is first averaged over cells of this side. The paper's is 1.",
    )
    depth: int = Field(default=3, ge=2, le=5, description="Convolution layers.")
    width: int = Field(
        default=32, ge=2, le=256, description="Filters of the first; the others have twice as many."
    )
    dense: int = Field(default=256, ge=2, le=8192, description="Units of the first dense layer.")
    dropout: float = Field(default=0.3, ge=0, lt=1, description="Between the dense layers.")
    epochs: int = Field(default=20, ge=1, le=1000, description="Passes over the training images.")
    batch: int = Field(default=16, ge=2, le=1024, description="Images an update.")
    learning_rate: float = Field(default=0.002, gt=0, le=1, description="AdamW's highest rate.")
    weight_decay: float = Field(default=0.1, ge=0, le=10, description="AdamW's decay.")
    shift: float = Field(
        default=0.12, ge=0, le=0.5, description="Training shifts a picture by up to this share."
    )


class Config(Section):
    seed: int = Field(default=0, ge=0, lt=2**63, description="Root of every random choice.")
    shard_images: int = Field(
        default=512,
        ge=1,
        le=8192,
        description="Images a shard. It bounds memory and changes no result.",
    )
    dictionary: Literal["shared", "per-trial"] = Field(
        default="shared",
        description="Learn it once from all images without labels, or from each trial's "
        "training images alone.",
    )
    classifier: Literal["svm", "knn", "cnn"] = Field(
        default="svm", description="Each reads its own section, and `knn` also `regions`."
    )
    images: Images = Images()
    descriptor: Descriptor = Descriptor()
    layers: list[Layer] = Field(default=[Layer()], max_length=8)
    fine_tuning: FineTuning = FineTuning()
    pooling: Pooling = Pooling()
    channels: list[Channel] = Field(default=[], max_length=15)
    svm: Svm = Svm()
    regions: Regions = Regions()
    knn: Knn = Knn()
    cnn: Cnn = Cnn()

    @property
    def supervised(self) -> bool:
        return bool(self.fine_tuning.top_down_samples or self.fine_tuning.backprop_samples)

    def each_channel(self) -> list[Self]:
        """The main channel and then the others, each as a pipeline of its own."""
        others = [
            {n: getattr(c, n) for n in ("descriptor", "layers", "pooling")} for c in self.channels
        ]
        return [self.model_copy(update=own | {"channels": []}) for own in [{}, *others]]

    @property
    def channel_weights(self) -> list[float]:
        return [1.0, *(channel.weight for channel in self.channels)]

    def inputs(self, depth: int) -> int:
        """Visible units of a layer of the main channel."""
        below = self.layers[depth - 1].codewords if depth else self.descriptor.bits or 128
        return below * self.layers[depth].span ** 2

    @property
    def code_length(self) -> int:
        """Numbers in the main channel's code at one position."""
        top = self.layers[-1]
        if not top.codes_gradient:
            return top.codewords
        return self.descriptor.planes * math.prod(top.kept(self.inputs(len(self.layers) - 1)))

    @property
    def signature_length(self) -> int:
        return sum(
            sum(grid**2 for grid in channel.pooling.grids) * channel.code_length
            for channel in self.each_channel()
        )

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        config_rules.check(self)
        return self
