"""From a file's bytes, or an array, to the picture that a viewer would show."""

import hashlib
import io
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from hbow.tasks.config.settings import Images
from hbow.tasks.errors import InputError, UnreadableImageError
from hbow.tasks.process import quiet_libraries, shared

MAX_PIXELS = 250_000_000
MAX_FILE_BYTES = 2_000_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM")
DRAFT_MARGIN = 2  # a JPEG is decoded small, but at least this many times the size needed


@shared
def _own_pixel_limit() -> Iterator[None]:
    """Pillow refuses twice its limit, which is lower than ours."""
    before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2
    yield
    Image.MAX_IMAGE_PIXELS = before


def decode(content: bytes, side: int) -> Image.Image:
    """An upright, opaque L or RGB image, to be used at about `side` pixels."""
    if not content:
        raise UnreadableImageError("the file is empty")
    try:
        with quiet_libraries(), _own_pixel_limit():
            image = Image.open(io.BytesIO(content), formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            scale = DRAFT_MARGIN * side / max(image.size)
            image.draft(None, (int(image.width * scale) or 1, int(image.height * scale) or 1))
            ImageOps.exif_transpose(image, in_place=True)
            return _as_shown(image)
    except Image.DecompressionBombError:
        raise UnreadableImageError(f"larger than {MAX_PIXELS // 10**6} megapixels") from None
    except UnidentifiedImageError:
        raise UnreadableImageError("not a JPEG, PNG, TIFF, BMP, WebP, GIF or PPM image") from None
    except Exception as error:  # decoders raise many types on damaged data
        if isinstance(error, MemoryError) or "out of memory" in str(error):
            raise MemoryError("not enough memory to decode a picture") from None
        raise UnreadableImageError(f"damaged image: {error}") from None


def from_array(array: np.ndarray) -> Image.Image:
    """Grey, RGB or RGBA pixels: bool, uint8, uint16, or floats from 0 to 1."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise InputError(
            f"An image array has the shape {array.shape}; give (height, width) or "
            "(height, width, 3 or 4), and put even a single image in a list."
        )
    if array.dtype != np.uint8:
        white = {"b": 1, "f": 1}.get(array.dtype.kind, 65535 if array.dtype == np.uint16 else 255)
        if array.dtype.kind not in "bfiu" or not 0 <= array.min() <= array.max() <= white:
            raise InputError(f"An image array of {array.dtype} must hold values from 0 to {white}.")
        array = np.rint(array * (255 / white)).astype(np.uint8)
    return _as_shown(Image.fromarray(array))


def digest(image: Image.Image) -> str:
    """Names the pixels. It seeds splits and samples, whatever the file's name or format."""
    grey, pixels = image.convert("L"), image.tobytes()
    # Grey stored as RGB is the same picture; colours of equal brightness are not.
    if image.mode != "L" and grey.convert("RGB").tobytes() == pixels:
        pixels = grey.tobytes()
    return hashlib.sha256(repr(image.size).encode() + pixels).hexdigest()[:32]


def working(image: Image.Image, settings: Images, mode: str = "L") -> np.ndarray:
    """(height, width) uint8, or with 3 planes for the mode RGB, at the size that is described."""
    longest = max(image.size)
    wanted = (
        settings.max_side
        if settings.enlarge
        else min(max(longest, settings.min_side), settings.max_side)
    )
    image, scale = image.convert(mode), wanted / longest
    if scale != 1 or settings.square:
        sides = [max(round(side * scale), 1) for side in image.size]
        width, height = [settings.max_side] * 2 if settings.square else sides
        image = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3.0)
    return np.array(image)


def _as_shown(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        pixels = np.nan_to_num(np.asarray(image, np.float32))
        white = 65535 if image.mode != "F" else 1 if pixels.max() <= 1 else 255
        pixels *= 255 / max(white, pixels.max())
        return Image.fromarray(np.rint(pixels.clip(0)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("L" if image.mode in ("1", "L") else "RGB")
