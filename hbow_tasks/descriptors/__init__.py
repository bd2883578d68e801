"""The descriptors, by the name that `descriptor.kind` gives."""

from hbow.tasks.descriptors.colour import Colour
from hbow.tasks.descriptors.dense_sift import DenseSift
from hbow.tasks.descriptors.descriptor import Descriptor
from hbow.tasks.descriptors.dinov2 import Dinov2
from hbow.tasks.descriptors.keypoints import Brisk, Freak, ReducedBrisk
from hbow.tasks.descriptors.lbp import ColourLbp8, Lbp8, Lbp16
from hbow.tasks.descriptors.pixels import GreyPixels, RgbPixels
from hbow.tasks.descriptors.scaled_pixels import ScaledPixels

DESCRIPTORS: dict[str, type[Descriptor]] = {
    "sift": DenseSift,
    "colour": Colour,
    "lbp8": Lbp8,
    "lbp16": Lbp16,
    "lbp8-colour": ColourLbp8,
    "brisk": Brisk,
    "freak": Freak,
    "brisk16": ReducedBrisk,
    "grey": GreyPixels,
    "rgb": RgbPixels,
    "scaled": ScaledPixels,
    "dinov2": Dinov2,
}
