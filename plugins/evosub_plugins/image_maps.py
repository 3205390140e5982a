"""Feature maps for images. Each describes one image at a time, whatever its brightness."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from evosub import as_planes, gradient_histograms, pooled, sample_vectors, shrunk
from evosub_plugins.vector_maps import origin_near

_UNLIT = ", with the lighting taken out"
BLOCK = 2**15  # pixels described at once; this many stay in the processor's cache


@dataclass(eq=False)
class ImageMap:
    """Scales each image's `descriptors` to unit length, and moves the origin near their mean."""

    origin: NDArray | None = field(default=None, repr=False, kw_only=True)

    def descriptors(self, planes: NDArray) -> NDArray:
        """Any array with a first axis of n, for images of shape (n, channels, height, width)."""
        raise NotImplementedError

    def fit(self, sets: Sequence[NDArray]) -> Self:
        origin = origin_near(self._unit_vectors(sample_vectors(sets, 200)))
        return replace(self, origin=origin.astype(np.float32))

    def transform(self, sets: Sequence[NDArray]) -> list[NDArray]:
        vectors = self._unit_vectors([image for values in sets for image in values]) - self.origin
        return np.split(vectors, np.cumsum([*map(len, sets)])[:-1])

    def vectors(self, pictures: Sequence[NDArray] | NDArray) -> NDArray:
        """The descriptors of images as the user gave them, a row for each."""
        step = max(8, BLOCK // pictures[0].size)
        blocks = (np.array(pictures[i : i + step]) for i in range(0, len(pictures), step))
        vectors = np.concatenate([self.descriptors(as_planes(block)) for block in blocks])
        return vectors.reshape(len(vectors), -1)

    def _unit_vectors(self, pictures: Sequence[NDArray] | NDArray) -> NDArray:
        vectors = self.vectors(pictures)
        return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-6))


@dataclass(eq=False)
class Pixels(ImageMap):
    """The picture itself, shrunk to about `side` by `side` pixels."""

    side: int = 20

    def descriptors(self, planes: NDArray) -> NDArray:
        return shrunk(planes, round(self.side / planes.shape[1] ** 0.5))

    def describe(self) -> str:
        return "pixels"


@dataclass(eq=False)
class Light(ImageMap):
    """Pixels with the lighting taken out, after Tan and Triggs (2010).

    A power law lifts the shadows, a difference of Gaussians removes slow changes of brightness,
    and a squashing keeps the edges of shadows from dominating.
    """

    side: int = 28

    def descriptors(self, planes: NDArray) -> NDArray:
        return shrunk(_unlit(shrunk(planes.mean(1), 2 * self.side)), self.side)

    def describe(self) -> str:
        return "pixels with the lighting taken out"


@dataclass(eq=False)
class Edges(ImageMap):
    """Histograms of edge directions in `cells` by `cells` overlapping cells.

    With `signed`, a dark-to-light edge differs from a light-to-dark one. With `unlit`, the lighting
    is first taken out as `Light` does.
    """

    cells: int = 7
    orientations: int = 8
    signed: bool = True
    unlit: bool = False

    def descriptors(self, planes: NDArray) -> NDArray:
        grey = shrunk(planes.mean(1), 64)
        grey = _unlit(grey) if self.unlit else grey
        return gradient_histograms(grey, self.cells, self.orientations, self.signed)

    def describe(self) -> str:
        sign = "" if self.signed else ", light or dark alike"
        return f"edge directions in {self.cells}×{self.cells} cells{sign}{_UNLIT * self.unlit}"


@dataclass(eq=False)
class Textures(ImageMap):
    """How much each of `cells` by `cells` regions holds of each of `n_patterns` small patterns.

    The images are shrunk to about `side` by `side` pixels. The patterns are random, `size` by
    `size` pixels, in colour if the images are, and whitened by the patches of the training images
    (Coates et al. 2011). With `unlit`, the lighting is first taken out as `Light` does.
    """

    size: int = 5
    n_patterns: int = 40
    cells: int = 3
    side: int = 32
    unlit: bool = False
    patterns: NDArray | None = field(default=None, repr=False)

    def fit(self, sets: Sequence[NDArray]) -> Self:
        rng = np.random.default_rng(self.size)
        patches = self._patches(as_planes(sample_vectors(sets, 40)))
        patches = np.moveaxis(patches, 1, 0).reshape(patches.shape[1], -1).T.astype(float)
        values, axes = np.linalg.eigh(patches.T @ patches / len(patches))
        whitening = axes / np.sqrt(values + 0.3 * values.mean() + 1e-12) @ axes.T
        patterns = rng.normal(size=(self.n_patterns, patches.shape[1])) @ whitening
        patterns /= np.sqrt(((patches @ patterns.T) ** 2).mean(0) + 1e-12)[:, None]
        return ImageMap.fit(replace(self, patterns=patterns.astype(np.float32)), sets)  # type: ignore[return-value]

    def descriptors(self, planes: NDArray) -> NDArray:
        patches = self._patches(planes)
        n, width, *grid = patches.shape
        responses = self.patterns @ patches.reshape(n, width, -1)
        responses -= np.float32(0.6)
        np.maximum(responses, 0, out=responses)
        return np.sqrt(pooled(responses.reshape(n, -1, *grid), (self.cells, self.cells)))

    def _patches(self, planes: NDArray) -> NDArray:
        """(n, pixels of a patch, rows, columns), each patch without its mean and its contrast."""
        planes = shrunk(planes, self.side)
        planes = _unlit(planes) if self.unlit else planes
        planes = planes / (planes.std((1, 2, 3), keepdims=True) + np.float32(1e-4))
        grid = [side - self.size + 1 for side in planes.shape[2:]]
        patches = np.array(sliding_window_view(planes, grid, (2, 3)), order="C")  # type: ignore[call-overload]
        patches = patches.reshape(len(planes), -1, *grid)
        patches -= patches.mean(1, keepdims=True)
        energies = np.einsum("npij,npij->nij", patches, patches)[:, None] / patches.shape[1]
        patches *= 1 / np.sqrt(energies + np.float32(0.02))
        return patches

    def describe(self) -> str:
        where = f"in {self.cells}×{self.cells} cells" if self.cells > 1 else "anywhere in the image"
        return f"{self.size}×{self.size}-pixel textures {where}{_UNLIT * self.unlit}"


@dataclass(eq=False)
class Colours(ImageMap):
    """Soft histograms of colour in `cells` by `cells` regions, unchanged when the light dims."""

    cells: int = 3
    waves: NDArray | None = field(default=None, repr=False)

    def fit(self, sets: Sequence[NDArray]) -> Self:
        n_channels = as_planes(sets[0][:1]).shape[1]
        waves = np.random.default_rng(0).normal(size=(24, n_channels))
        # Differences between the channels, which make the hue, count more than brightness does.
        waves = 4 * (waves - waves.mean(1, keepdims=True)) + waves.mean(1, keepdims=True) / 2
        return ImageMap.fit(replace(self, waves=waves.astype(np.float32)), sets)  # type: ignore[return-value]

    def descriptors(self, planes: NDArray) -> NDArray:
        planes = shrunk(planes, 32)
        logs = np.log(planes / (planes.mean((1, 2, 3), keepdims=True) + 1e-6) + np.float32(0.05))
        angles = (self.waves @ logs.reshape(*logs.shape[:2], -1)).reshape(
            len(logs), -1, *logs.shape[2:]
        )
        waves = np.concatenate([np.cos(angles), np.sin(angles)], 1)
        return pooled(waves, (self.cells, self.cells), 0.4)

    def describe(self) -> str:
        return f"colours in {self.cells}×{self.cells} cells"


def _unlit(grey: NDArray) -> NDArray:
    grey, shape = (grey + np.float32(0.004)) ** 0.2, grey.shape[-2:]
    grey -= grey.min((-2, -1), keepdims=True)  # a blank image is then exactly 0
    wide = max(1.2, (shape[0] * shape[1]) ** 0.5 / 20)
    detail = pooled(grey, shape, 0.5) - pooled(grey, shape, wide)
    typical = np.sqrt(np.abs(detail)).mean((-2, -1), keepdims=True) ** 2
    return np.tanh(detail / (2 * typical + np.float32(1e-5)))
