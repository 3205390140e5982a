"""The image processing that feature maps share. Images are stacked, with height and width last."""

from functools import lru_cache
from math import isqrt

import numpy as np

from evosub.geometry.sets import Array


def image_shape(shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """Height and width, if vectors of this shape can be images of 6 by 6 pixels or more."""
    if len(shape) == 1 and isqrt(shape[0]) ** 2 == shape[0]:
        shape = (isqrt(shape[0]),) * 2
    return shape[:2] if len(shape) in (2, 3) and min(shape[:2]) >= 6 else None


def as_planes(vectors: Array, exact: bool = False) -> Array:
    """Images with channels last if any, or flattened square ones, as (n, channels, height, width).

    The result is float32. Each image is scaled by itself, so that its brightest value is 1. One
    with negative values, or with an offset that dwarfs its contrast, is first moved to start at 0.
    With `exact`, the factor is rounded to a power of two, which changes no digit.
    """
    shape = image_shape(vectors.shape[1:])
    if shape is None:
        raise ValueError(f"this feature map needs images; got shape {vectors.shape[1:]}")
    rows = vectors.reshape(len(vectors), -1).astype(np.float32 if vectors.itemsize < 4 else float)
    low, high = rows.min(1, keepdims=True), rows.max(1, keepdims=True)
    floor = np.where((low < 0) | (low > 10 * (high - low)), low, 0)
    rows -= floor
    peaks = np.where(high > floor, high - floor, 1)
    rows /= 2 ** np.floor(np.log2(peaks)) if exact else peaks
    planes = np.moveaxis(rows.reshape(len(rows), *shape, -1), 3, 1)
    return np.ascontiguousarray(planes, np.float32)


def pooled(images: Array, shape: tuple[int, ...], spread: float = 0.5) -> Array:
    """Means in a grid of overlapping Gaussian cells. `spread` is in cells, so this also blurs."""
    down, across = (_cells(side, n, spread) for side, n in zip(images.shape[-2:], shape))
    narrow = images.reshape(-1, images.shape[-1]) @ across.T
    return down @ narrow.reshape(*images.shape[:-1], -1)


def shrunk(images: Array, side: int) -> Array:
    """The images with about `side` squared pixels, in their own proportions. None is enlarged."""
    height, width = images.shape[-2:]
    if (factor := side / (height * width) ** 0.5) >= 1:
        return images
    return pooled(images, tuple(max(6, round(factor * n)) for n in (height, width)), 0.4)


def gradient_histograms(images: Array, cells: int, orientations: int, signed: bool) -> Array:
    """Histograms of edge directions with soft bins, (n, orientations, cells, cells)."""
    dy, dx = np.gradient(images, axis=(1, 2))
    strength = np.sqrt(dx * dx + dy * dy)
    turns = np.arctan2(dy, dx) / np.float32(np.pi * (1 + signed))
    histograms = np.empty((len(images), orientations, cells, cells), np.float32)
    for i in range(orientations):
        offset = turns - np.float32(i / orientations)
        vote = np.maximum(0, 1 - orientations * np.abs(offset - np.rint(offset)))
        histograms[:, i] = pooled(strength * vote, (cells, cells))
    # Even out the contrast of the cells, but leave nearly blank ones weak.
    contrast = np.linalg.norm(histograms, axis=1, keepdims=True)
    histograms /= contrast + contrast.mean((2, 3), keepdims=True) / 2 + np.float32(1e-30)
    return np.sqrt(histograms)


@lru_cache(256)
def _cells(side: int, n: int, spread: float) -> Array:
    distances = (np.arange(side) + 0.5) * n / side - (np.arange(n)[:, None] + 0.5)
    weights = np.exp(-0.5 * (distances / spread) ** 2)
    weights[weights < 1e-12] = 0  # tinier numbers make float32 arithmetic very slow
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)
