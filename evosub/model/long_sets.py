"""Classifying a recording that is much longer than those that a model was trained on.

Taken whole, it would dilute a brief event. So it is cut into stretches of the usual length, and
their results are averaged. If they clearly differ, no single label is right.
"""

from collections.abc import Sequence

import numpy as np

from evosub.geometry.sets import Array, SetError

LONG = 1.5  # a set is cut if it is more than this many times as long as training sets of one length
SURE = 4  # a stretch is sure of its own class if that is this many times as probable as the other


class Stretches:
    """Some sets, of which the long ones are cut into stretches that overlap by about half.

    `lengths` are those of the training sets. If there are none, nothing is cut.
    """

    def __init__(self, sets: list[Array], lengths: Sequence[int]) -> None:
        self.whole, self.usual = sets, int(np.median(lengths or [0]))
        self.starts: list[Array] = []
        self.sets: list[Array] = []
        # Where lengths vary, as those of words do, a much longer set may still be one thing.
        short, long = np.quantile(lengths or [1], [0.1, 0.9])
        longest = LONG * max(lengths, default=np.inf) * long / short
        for values in sets:
            size = self.usual if len(values) > longest else len(values)
            spare = len(values) - size
            self.starts.append(np.linspace(0, spare, 1 - (-2 * spare // size)).astype(int))
            self.sets += [values[start : start + size] for start in self.starts[-1]]
        self.counts = np.array([*map(len, self.starts)])

    def means(self, values: Array) -> Array:
        """Turn a row for each stretch into a row for each set."""
        if len(self.sets) == len(self.whole):
            return values
        return (np.add.reduceat(values, self.counts.cumsum() - self.counts).T / self.counts).T

    def check_agreement(self, scores: Array, classes: Array, probabilities: bool) -> None:
        """Refuse a set in which some stretch clearly has another class than the set as a whole."""
        ends = self.counts.cumsum()
        for number in np.flatnonzero(self.counts > 1):
            own = scores[ends[number] - self.counts[number] : ends[number]]
            overall = own.mean(0).argmax()
            bar = np.maximum(SURE * own[:, overall], 0.5) if probabilities else own[:, overall]
            if (excess := own.max(1) - bar).max() > 0:
                start, names = self.starts[number][excess.argmax()], classes.tolist()
                raise SetError(
                    number,
                    f" has {len(self.whole[number])} rows, so it is far longer than the training "
                    f"sets, and no one label fits it: most of it looks like {names[overall]!r}, "
                    f"but rows {start} to {start + self.usual} look like "
                    f"{names[own[excess.argmax()].argmax()]!r}. Label it in windows, with "
                    f"label_recording or --window {self.usual}",
                )
