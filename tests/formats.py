"""One picture, stored in the many ways that users have it."""

import io

import numpy as np
from PIL import Image

Turn = Image.Transpose
# For each EXIF orientation, how a camera stores a picture that a viewer shows upright.
STORED = {
    1: None,
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}


def encoded(image, kind, **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def variants(grey):
    """File names and contents that a viewer shows as `grey`."""
    plain, black = Image.fromarray(grey), np.zeros_like(grey)
    deep = grey.astype(np.uint16) * 257
    palette = Image.fromarray(255 - grey)
    palette.putpalette([255 - i for i in range(256) for _ in range(3)])
    files = {
        "plain.png": encoded(plain, "PNG"),
        "upper.JPG": encoded(plain, "JPEG", quality=100),
        "plain.tiff": encoded(plain, "TIFF", compression="tiff_lzw"),
        "plain.Bmp": encoded(plain, "BMP"),
        "plain.webp": encoded(plain, "WEBP", lossless=True),
        "plain.gif": encoded(plain, "GIF"),
        "plain.pgm": encoded(plain, "PPM"),
        "colour.ppm": encoded(plain.convert("RGB"), "PPM"),
        "really-png.jpg": encoded(plain, "PNG"),
        "no-extension": encoded(plain, "PNG"),
        "16-bit.png": encoded(Image.fromarray(deep), "PNG"),
        "16-bit.tif": encoded(Image.fromarray(deep.astype(">u2")), "TIFF"),
        "16-bit.pgm": encoded(Image.fromarray(deep), "PPM"),
        "float.tif": encoded(Image.fromarray(grey / np.float32(255)), "TIFF"),
        "palette.png": encoded(palette, "PNG"),
        "alpha.png": encoded(Image.fromarray(np.dstack([black] * 3 + [255 - grey])), "PNG"),
        "grey-alpha.png": encoded(Image.fromarray(np.dstack([black, 255 - grey])), "PNG"),
        "cmyk.jpg": encoded(plain.convert("CMYK"), "JPEG", quality=100),
        "cmyk.tif": encoded(plain.convert("CMYK"), "TIFF"),
    }
    for orientation, turn in STORED.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        stored = plain if turn is None else plain.transpose(turn)
        files[f"exif-{orientation}.jpg"] = encoded(stored, "JPEG", quality=100, exif=exif)
        files[f"exif-{orientation}.tif"] = encoded(stored, "TIFF", exif=exif)
    return files


def bad_files(grey):
    """File names, contents, and a word of the reason that each must be given."""
    plain = Image.fromarray(grey)
    return {
        "empty.jpg": (b"", "empty"),
        "notes.txt": (b"not a picture", "not a JPEG"),
        "cut.jpg": (encoded(plain, "JPEG")[:900], "truncated"),
        "cut.png": (encoded(plain, "PNG")[:900], "truncated"),
        "huge.pgm": (b"P5 16000 16000 255 ", "250 megapixels"),
        "vast.pgm": (b"P5 90000 90000 255 ", "250 megapixels"),
    }
