"""Pictures and video frames as arrays of one size."""

from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import median_low
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from evosub.files.options import Options

MAX_PIXELS = 150_000_000
LARGEST_KEPT, SHRUNK_TO = 128, 64
# HEIC and JPEG XL are listed so that such a photo is reported, not passed over as a stray file.
IMAGES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp"}
IMAGES |= {".pgm", ".ppm", ".pbm", ".pnm", ".avif", ".jp2", ".tga", ".heic", ".heif", ".jxl"}
VIDEOS = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts", ".3gp"}
# Left out: formats that are programs (EPS) or that point to other files and hosts (playlists).
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "PPM", "WEBP", "JPEG2000", "AVIF", "TGA")
_CONTAINERS = "mov,avi,matroska,mpeg,mpegvideo,mpegts,asf"


def image_frames(file: IO[bytes], size: Sequence[int] | None) -> Iterator[Image.Image]:
    """Yield the upright pages of an image file. A JPEG is decoded only as finely as needed."""
    try:
        image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        raise ValueError("damaged, or not in a format that can be read (use PNG or JPEG)") from None
    # The further pictures in a phone's JPEG are previews and depth maps.
    for page in [image] if image.format == "MPO" else ImageSequence.Iterator(image):
        _check_pixels(*page.size)
        side = 2 * max(size or [LARGEST_KEPT])
        page.draft(None, (side, side))
        yield ImageOps.exif_transpose(page)


def video_frames(file: IO[bytes], step: int) -> Iterator[Image.Image]:
    """Yield every ``step``-th frame of a video, upright."""
    try:
        import av
    except ImportError:
        raise ValueError("reading video needs PyAV: pip install av") from None
    with av.open(file, "r", options={"format_whitelist": _CONTAINERS}) as container:
        if not container.streams.video:
            raise ValueError("holds no video")
        stream = container.streams.video[0]
        _check_pixels(stream.width, stream.height)
        for frame in islice(container.decode(stream), 0, None, step):
            yield frame.to_image().rotate(frame.rotation, expand=True)


def _check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{height}x{width} is over the limit of {MAX_PIXELS:,} pixels")


def default_size(shapes: Sequence[Sequence[int]]) -> list[int]:
    """Return the middle of these (height, width) pairs, scaled down if it is large."""
    _, *size = median_low((height * width, height, width) for height, width in shapes)
    scale = SHRUNK_TO / max(size) if max(size) > LARGEST_KEPT else 1
    return [max(1, round(side * scale)) for side in size]


def image_preprocessing(options: Options) -> dict[str, Any]:
    """Return the options that decide what ``pixels`` gives."""
    return {
        "size": options.size,
        "colour": bool(options.colour),
        "background": int(options.background),
        "frame_step": int(options.frame_step),
    }


def pixels(image: Image.Image, options: Options) -> np.ndarray:
    """Return a grey (height, width) array, or the red, green and blue planes side by side."""
    if image.mode.startswith("I"):  # 16 bits: on the scale of 8, without the rounding
        image = Image.fromarray(np.asarray(image, dtype=np.float32) / 257)
    elif image.mode != "F":
        if image.has_transparency_data:
            behind = Image.new("RGBA", image.size, (options.background,) * 3)
            image = Image.alpha_composite(behind, image.convert("RGBA"))
        image = image.convert("RGB" if options.colour else "L")
    image = image.resize(options.size[::-1], Image.Resampling.LANCZOS, reducing_gap=3)
    if options.colour:
        planes = image.split() if image.mode == "RGB" else [image] * 3
        return np.hstack([np.asarray(plane) for plane in planes])
    return np.asarray(image)


def array_pixels(images: np.ndarray, options: Options) -> np.ndarray:
    """Treat an array of shape (n_images, height, width[, 3]) as image files are treated."""
    if list(images.shape[1:]) == options.size and not options.colour:
        return images
    if images.dtype != np.uint8:
        if images.ndim == 4:  # Pillow holds colour in 8 bits only, so resize plane by plane
            grey = Options(size=options.size)
            planes = [array_pixels(plane, grey) for plane in np.moveaxis(images, 3, 0)]
            luma = np.array([0.299, 0.587, 0.114], dtype=np.float32)
            return np.dstack(planes) if options.colour else np.tensordot(luma, planes, 1)
        images = images.astype(np.float32)
    return np.stack([pixels(Image.fromarray(image), options) for image in images])
