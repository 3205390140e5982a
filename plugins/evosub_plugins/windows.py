"""The feature map for sequences: short windows and their time, through random Fourier features."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evosub import Choice, Range, sample_vectors, without_glitches
from evosub_plugins.settings import check_counts

# Every set gives the same number of windows, chosen so that all training sets give about this many.
N_WINDOWS = 8000
# That number stays within these limits, but never exceeds the median length of the training sets.
LEAST_WINDOWS, MOST_WINDOWS = 24, 4096
LARGEST = 30  # standard deviations; a reading beyond that is a glitch, and is cut back
# A channel counts as at most this many times as loud as another. Beyond that, they probably have
# different units, and the loud one would drown the other.
LOUDEST = 4


@dataclass(eq=False)
class Windows:
    """The feature map "windows": describe a sequence by its short stretches.

    A subspace ignores the order of its vectors. This map cuts a sequence into overlapping windows
    and makes one vector of each, so that order counts. A window is summarised by the means of a few
    successive stretches of the signal, called taps. These are mapped to random Fourier features,
    whose inner products approximate a Gaussian kernel.

    A search evolves all settings from `taps` to `draw`. Where a setting is a share, a value below 0
    counts as 0 and one above 1 as 1, so that the search often tries those two.

    Parameters
    ----------
    order : {"timed", "local", "none"}, default="timed"
        How much of the order counts. With "timed", both the order within a window and the window's
        place in the sequence count. With "local", only the former does. With "none", a window is a
        single vector.
    n_features : int, default=96
        The length of the vectors that are made. An odd number is rounded down.
    taps : int, default=5
        The number of means in a window.
    span : float, default=0.5
        The length of a window on a log scale, from 0 (one sample for each mean) to 1 (most of a
        typical sequence).
    time : float, default=0.8
        How much a window's place in its sequence counts, if `order` is "timed".
    width : float, default=1.0
        The width of the kernel, in typical distances between windows.
    set_mean : float, default=0.0
        The share of each sequence's mean that is removed.
    window_mean : float, default=0.0
        The share of each window's mean that is removed. From 1 to 2, its slope is removed too.
    set_scale, window_scale : float, default=0.0
        From 0 to 1, how far each sequence, and each window, is scaled to the same amplitude.
    standardise : float, default=0.5
        From 0 to 1, how far the input features are scaled to the same spread.
    unevenness : float, default=0.0
        The spread of a random weight on each input feature.
    draw : int, default=0
        The random seed of those weights.
    fitted : dict, default={}
        What `fit` has learned.

    References
    ----------
    Rahimi, A. and Recht, B. (2007). "Random Features for Large-Scale Kernel Machines". Advances in
    Neural Information Processing Systems 20, pages 1177-1184.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub_plugins import Windows
    >>> logs = np.random.default_rng(0).normal(size=(4, 50, 3))  # 4 logs of 3 sensors
    >>> Windows().fit(logs).transform(logs)[0].shape
    (50, 96)
    """

    order: str = "timed"
    n_features: int = 96
    taps: int = 5
    span: float = 0.5
    time: float = 0.8
    width: float = 1.0
    set_mean: float = 0.0
    window_mean: float = 0.0
    set_scale: float = 0.0
    window_scale: float = 0.0
    standardise: float = 0.5
    unevenness: float = 0.0
    draw: int = 0
    fitted: dict[str, Any] = field(default_factory=dict, repr=False)

    # This tells a model that its sets are stretches of a signal, so that it may cut a long one.
    sequential = True

    @property
    def traits(self) -> dict[str, Any]:
        traits = {
            "width": Range(0.4, 3, log=True),
            "set_mean": Range(-0.7, 1.5),
            "set_scale": Range(-0.7, 1.5),
            "standardise": Range(-0.2, 1.3),
            "unevenness": Range(0, 1),
            "draw": Choice(tuple(range(64))),
        }
        if self.order != "none":
            traits |= {
                "taps": Choice((3, 9, 7, 5)),
                "span": Range(0, 1),
                "window_mean": Range(-1.5, 2.3),
                "window_scale": Range(-1, 1.1),
            }
        return traits | ({"time": Range(0.2, 3, log=True)} if self.order == "timed" else {})

    def fit(self, sets: Sequence[NDArray]) -> Self:
        """Return a copy that is fitted to these training sets."""
        if self.order not in ("timed", "local", "none"):
            raise ValueError(f"order must be timed, local or none; got {self.order!r}")
        check_counts(self, "n_features")
        sample = sample_vectors(sets, 400)
        sample = without_glitches(sample.reshape(len(sample), -1))
        spread = sample.std(0)
        spread = np.where(spread > 0, spread, spread.max() or 1)
        loudness = np.maximum(spread / spread.max(), 1 / LOUDEST)
        weights = loudness ** (1 - _share(self.standardise))
        weights *= np.random.default_rng(self.draw).lognormal(0, self.unevenness, len(spread))
        lengths = [*map(len, sets)]
        length = float(np.median(lengths))
        n_windows = np.clip(N_WINDOWS // len(sets), LEAST_WINDOWS, MOST_WINDOWS)
        fitted = {"centre": sample.mean(0), "spread": spread, "weights": weights, "length": length}
        fitted["lengths"] = min(lengths), max(lengths)
        fitted["n_windows"] = int(min(n_windows, np.ceil(length)))
        windows = replace(self, fitted=fitted)._windows(sets[:: 1 + len(sets) // 24])
        distances = ((windows - np.median(windows[:, ::4], axis=(0, 1))) ** 2).sum(2)
        typical = np.sqrt(np.minimum(distances, np.quantile(distances, 0.95)).mean()) or 1
        # The random frequencies (waves) are seeded by the settings. Similar individuals thus get
        # different ones, and do not share the errors of the approximation.
        rng = np.random.default_rng(
            zlib.crc32(repr([f"{getattr(self, k):.5g}" for k in self.traits]).encode())
        )
        waves = _orthogonal_waves(windows.shape[2], self.n_features // 2, rng) / (
            typical * self.width
        )
        rates = rng.normal(size=self.n_features // 2) * 12**0.5 * self.time / self.width
        rates *= self.order == "timed"
        return replace(self, fitted=fitted | {"waves": waves.astype(np.float32), "rates": rates})

    def transform(self, sets: Sequence[NDArray]) -> list[NDArray]:
        """Return each set as an array of shape (n_vectors, n_mapped_features)."""
        windows = self._windows(sets)
        n, n_windows, size = windows.shape
        angles = (windows.reshape(-1, size) @ self.fitted["waves"]).reshape(n, n_windows, -1)
        angles += np.outer(_times(n_windows), self.fitted["rates"]).astype(np.float32)
        features = np.concatenate([np.cos(angles), np.sin(angles)], 2)
        return list(_condensed(features) if n_windows > features.shape[2] else features)

    def _windows(self, sets: Sequence[NDArray]) -> NDArray:
        """Return normalised windows from evenly spaced places in each set.

        The shape is (n_sets, n_windows, taps × n_channels), where a channel is an input feature.
        """
        lengths, weights = np.array([*map(len, sets)]), self.fitted["weights"].astype(np.float32)
        starts = lengths.cumsum() - lengths
        signal = np.concatenate([values.reshape(len(values), -1) for values in sets])
        exact = np.result_type(signal, np.float32)
        signal = (signal - self.fitted["centre"].astype(exact)) / self.fitted["spread"].astype(
            exact
        )
        signal = signal.clip(-LARGEST, LARGEST, out=signal).astype(np.float32, copy=False)
        signal *= weights
        means = np.add.reduceat(signal, starts) / lengths[:, None].astype(np.float32)
        signal -= np.repeat(means, lengths, axis=0)
        energies = np.add.reduceat(np.vecdot(signal, signal), starts) / lengths
        gains = (np.sqrt(energies / (weights @ weights)) + 1e-3) ** -_share(self.set_scale)
        taps = self._taps(signal, starts, lengths)
        taps *= gains.astype(np.float32)[:, None, None, None]
        taps += (1 - _share(self.set_mean)) * means[:, None, None]
        if self.order != "none" and self.window_mean > 0:
            taps -= _share(self.window_mean) * taps.mean(2, keepdims=True)
        if self.order != "none" and self.window_mean > 1:
            ramp = np.linspace(-1, 1, self.taps, dtype=np.float32)
            slopes = (ramp @ taps)[:, :, None] / (ramp @ ramp)
            taps -= _share(self.window_mean - 1) * ramp[:, None] * slopes
        windows = taps.reshape(*taps.shape[:2], -1)
        if self.order != "none" and self.window_scale > 0:
            energies = np.vecdot(windows, windows)
            floor = 0.01 * energies.mean(1, keepdims=True) + np.float32(1e-12)
            windows *= ((energies + floor) ** (-_share(self.window_scale) / 2))[..., None]
        return windows

    def _taps(self, signal: NDArray, starts: NDArray, lengths: NDArray) -> NDArray:
        """Return the taps of each window, (n_sets, n_windows, taps, n_channels).

        `signal` holds all sets end to end, and `starts` and `lengths` say where each one lies.
        """
        starts, lengths = starts[:, None, None], lengths[:, None, None]
        middles = _times(self.fitted["n_windows"])[:, None] * lengths
        if self.order == "none":
            return signal[starts + middles.astype(int)]
        # A timed window grows with its sequence, as if all were stretched to the same length. That
        # holds only as far as the training sets show it, or a longer signal would seem faster.
        stretch = lengths.clip(*self.fitted.get("lengths", (1, None))) / self.fitted["length"]
        step = self.step * (stretch if self.order == "timed" else 1)
        edges = middles + (np.arange(self.taps + 1) - self.taps / 2) * step
        # A stretch's mean comes from the running sum at its two edges. That sum is interpolated
        # between samples, and beyond the ends of a set its first and last samples are repeated.
        inside = edges.astype(int).clip(0, lengths - 1)
        rows, sums = starts + inside, signal.cumsum(0, dtype=float).astype(np.float32)
        at_edges = signal.take(rows, axis=0)
        at_edges *= (edges - inside - 1).astype(np.float32)[..., None]
        at_edges += sums.take(rows, axis=0)
        return np.diff(at_edges, axis=2) / np.asarray(step, np.float32)[..., None]

    @property
    def step(self) -> float:
        """The number of samples in each tap, for a sequence of the usual length."""
        return max(1.0, 0.7 * self.fitted["length"] / self.taps) ** self.span

    def describe(self) -> str:
        """Say in a few words what the features are, for `choices_`."""
        words = ["single vectors in any order"]
        if self.order != "none":
            when = "and when they occur" if self.order == "timed" else "wherever they occur"
            words = [f"windows of {self.step * self.taps:.0f} samples {when}"]
            words += ["without each window's mean"] * (self.window_mean > 0.5)
            words += ["by shape more than size"] * (self.window_scale > 0.5)
        words += ["without the set's mean"] * (self.set_mean > 0.5)
        return ", ".join(words + ["at one amplitude"] * (self.set_scale > 0.5))


def _share(value: float) -> float:
    return min(max(float(value), 0.0), 1.0)


def _condensed(features: NDArray) -> NDArray:
    """Replace each set's rows by one row per feature, with nearly the same subspace.

    The new rows are a Cholesky factor of the set's mean scatter matrix, which saves time later.
    """
    scatter = (features.mT @ features).astype(float) / features.shape[1]
    return np.linalg.cholesky(scatter + 1e-4 * np.eye(features.shape[2])).mT.astype(np.float32)


def _times(n: int) -> NDArray:
    return (np.arange(n) + 0.5) / n


def _orthogonal_waves(size: int, n: int, rng: np.random.Generator) -> NDArray:
    """Gaussian frequencies in orthogonal blocks, which estimate the kernel with less noise."""
    blocks = np.linalg.qr(rng.normal(size=(-(-n // size), size, min(size, n)))).Q
    return np.hstack(list(blocks))[:, :n] * np.sqrt(rng.chisquare(size, n))
