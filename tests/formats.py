"""One picture, stored in the many ways that users have it."""

import io

import imagecodecs
import numpy as np
import pillow_heif
import pydicom
import tifffile
from PIL import Image, PngImagePlugin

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


def tiff(values, **options):
    tifffile.imwrite(content := io.BytesIO(), values, **options)
    return content.getvalue()


def dicom(values, kind="MONOCHROME2", **elements):
    record = pydicom.Dataset()
    record.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    record.set_pixel_data(values, kind, 8 * values.itemsize)
    record.update(elements)
    record.save_as(content := io.BytesIO(), enforce_file_format=True)
    return content.getvalue()


def heic(image):
    pillow_heif.from_pillow(image).save(content := io.BytesIO(), quality=-1)
    return content.getvalue()


def variants(grey):
    """File names and contents that a viewer shows as `grey`."""
    plain, black = Image.fromarray(grey), np.zeros_like(grey)
    deep = grey.astype(np.uint16) * 257
    palette = Image.fromarray(255 - grey)
    palette.putpalette([255 - i for i in range(256) for _ in range(3)])
    notes = PngImagePlugin.PngInfo()
    notes.add_text("notes", "word " * 500_000, zip=True)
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
        "lossless.jp2": encoded(plain, "JPEG2000"),
        "16-bit.j2k": imagecodecs.jpeg2k_encode(deep, codecformat="j2k"),
        "plain.avif": encoded(plain, "AVIF", quality=100),
        "plain.heic": heic(plain.convert("RGB")),
        "plain.dcm": dicom(grey),
        "inverted.dcm": dicom(255 - grey, "MONOCHROME1"),
        "16-bit-colour.png": imagecodecs.png_encode(np.dstack([deep] * 3)),
        "16-bit-alpha.png": imagecodecs.png_encode(np.dstack([0 * deep, ~deep])),
        "16-bit.ppm": b"P6 %d %d 65535 " % plain.size + deep.repeat(3).astype(">u2").tobytes(),
        "white-is-zero.tif": tiff(~grey, photometric="miniswhite"),
        "white-is-zero-16.tif": tiff(~deep, photometric="miniswhite"),
        "planar.tif": tiff(np.stack([deep] * 3), photometric="rgb", planarconfig="separate"),
        "big-tiled.tif": tiff(deep, bigtiff=True, tile=(16, 16), compression="zstd"),
        "jpeg.tif": tiff(np.dstack([grey] * 3), compression="jpeg", compressionargs={"level": 100}),
        "alpha.tif": encoded(Image.fromarray(np.dstack([black] * 3 + [255 - grey])), "TIFF"),
        "pages.tif": encoded(plain, "TIFF", save_all=True, append_images=[plain.rotate(90)]),
        "white-on-clear.png": encoded(Image.fromarray(np.dstack([~black, grey])), "PNG"),
        "long-text.png": encoded(plain, "PNG", pnginfo=notes),
        "bad-exif.png": encoded(plain, "PNG", exif=b"Exif\0\0nonsense"),
        "bad-exif.jpg": encoded(plain, "JPEG", quality=100, exif=b"Exif\0\0II*\0nonsense"),
        "no-end.jpg": encoded(plain, "JPEG", quality=100)[:-2],
        "no-end-progressive.jpg": encoded(plain, "JPEG", quality=100, progressive=True)[:-2],
        "no-end.png": encoded(plain, "PNG")[:-12],
    }
    for orientation, turn in STORED.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        stored = plain if turn is None else plain.transpose(turn)
        files[f"exif-{orientation}.jpg"] = encoded(stored, "JPEG", quality=100, exif=exif)
        files[f"exif-{orientation}.tif"] = encoded(stored, "TIFF", exif=exif)
        tag = (0x0112, "H", 1, orientation)
        files[f"exif-{orientation}-16.tif"] = tiff(np.uint16(stored) * 257, extratags=[tag])
    return files


def bad_files(grey):
    """File names, contents, and a word of the reason that each must be given."""
    plain = Image.fromarray(grey)
    return {
        "empty.jpg": (b"", "empty"),
        "notes.txt": (b"not a picture", "not a JPEG"),
        "cut.jpg": (encoded(plain, "JPEG")[:900], "truncated"),
        "cut-late.jpg": (encoded(plain, "JPEG")[:-60], "truncated"),
        "cut.tif": (tiff(grey)[:900], "damaged"),
        "cut.png": (encoded(plain, "PNG")[:900], "truncated"),
        "huge.pgm": (b"P5 16000 16000 255 ", "250 megapixels"),
        "vast.pgm": (b"P5 90000 90000 255 ", "250 megapixels"),
    }
