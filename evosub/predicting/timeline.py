"""``label_recording``: what a long video or log shows, and when."""

import math
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from evosub.files.options import flag
from evosub.predicting.predictor import Predictor, Verdict, open_predictor
from evosub.predicting.recordings import Frame, Recording, numbered, recordings
from evosub.predicting.windows import Moment, Window, windows

Length = int | str
Span = tuple[Moment, Moment]
Judged = tuple[Span, Verdict | None]


def label_recording(
    model: Any,
    recording: Any,
    window: Length,
    step: Length | None = None,
    *,
    rate: float | None = None,
    merge: bool = True,
    **options: Any,
) -> list[dict[str, Any]]:
    """Label a video or a sensor log in overlapping windows, without holding it in memory.

    Parameters
    ----------
    model : fitted classifier of sets, or path-like
        A model or its file. It rejects windows as its ``predict`` rejects sets.
    recording : path-like, or iterable of frames
        Whatever `load_sets` reads, each set being one recording; or one recording's images or
        vectors, as an array, a DataFrame or a generator.
    window, step : int or str
        A window's length and the distance between two windows: frames, or seconds as in "1.5s".
        The step is half a window by default.
    rate : float, optional
        Frames per second. A video states its own.
    merge : bool, default=True
        Whether to join neighbours with the same label, and average their scores.
    **options
        Options of `load_sets`, beyond those saved with the model.

    Returns
    -------
    list of dict
        A row per stretch, with ``name``, ``start`` and ``end`` in frames, ``start_seconds`` and
        ``end_seconds`` if the rate is known, ``label``, ``score`` and ``blank``. The stretches
        cover the whole recording. ``start`` counts from 0, and ``end`` is the next ``start``.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import MutualSubspaceClassifier
    >>> walk, run = np.tile([1.0, 0], (40, 1)), np.tile([0, 1.0], (40, 1))
    >>> model = MutualSubspaceClassifier().fit([walk, run], ["walk", "run"])
    >>> rows = label_recording(model, np.vstack([walk, 0 * walk, run]), "1s", rate=10)
    >>> [(row["label"], row["end_seconds"]) for row in rows]
    [('walk', 4.0), (None, 8.0), ('run', 12.0)]
    """
    predictor = model if isinstance(model, Predictor) else open_predictor(model)
    if rate is not None and not (isinstance(rate, Real) and 0 < rate < math.inf):
        raise ValueError(f"{flag('rate')} must be a positive number of frames a second, not {rate}")
    rows = []
    for name, frames in _sources(predictor, recording, options):
        spans = (((one.start, one.end), one.vectors) for one in _cut(frames, window, step, rate))
        judged = predictor.verdicts(spans, partial(_place, name))
        for (start, end), verdict in _merged(judged) if merge else judged:
            row: dict[str, Any] = {"name": name, "start": start.frame, "end": end.frame}
            for key, moment in ("start_seconds", start), ("end_seconds", end):
                seconds = moment.seconds if rate is None else moment.frame / rate
                row |= {} if seconds is None else {key: round(seconds, 6)}
            rows.append(row | predictor.columns(verdict) | {"blank": verdict is None})
    return rows


def _place(name: str, span: Span) -> str:
    return f"{name}, at frame {span[0].frame},"


def _sources(predictor: Predictor, recording: Any, options: dict[str, Any]) -> Iterable[Recording]:
    """Return the recordings in a path or an array, read as the model's training data was."""
    layout = predictor.model.layout
    if not isinstance(recording, str | os.PathLike):
        if hasattr(recording, "columns"):
            columns = predictor.preprocessing.get("features") or layout.columns or ()
            if missing := [name for name in columns if name not in recording.columns]:
                raise ValueError(f"the recording lacks the model's column {missing[0]!r}")
            recording = (recording[list(columns)] if columns else recording).to_numpy()
        return [("recording", numbered(recording))]
    saved = dict(predictor.preprocessing)
    if not saved and predictor.steps is None and layout.shape[2:] in ((), (3,)):
        if len(layout.shape) > 1:  # A model that was fitted on arrays still knows their shape.
            height, width, *colour = layout.shape
            channels = "rgb" if colour else "grey"
            saved = {"size": [height, width], "aspect": width / height, "channels": channels}
        elif layout.columns:
            saved = {"features": list(layout.columns)}
    if saved.get("set_key") == saved.get("label_key"):  # Rows must stay in the order of time.
        saved.pop("set_key", None)
    return recordings(Path(recording).expanduser(), {"query": True} | saved | options)


def _cut(
    frames: Iterator[Frame], window: Length, step: Length | None, rate: float | None
) -> Iterator[Window]:
    if (first := next(frames, None)) is None or not first.values.ndim:
        raise ValueError("a recording must be a path, or one or more images or vectors")
    length = _count("window", window, first, rate)
    distance = max(1, length // 2) if step is None else _count("step", step, first, rate)
    if distance > length:
        raise ValueError(
            f"{flag('step')} is longer than {flag('window')}, which would leave frames unseen; "
            f"shorten it, or thin out a video with {flag('frame_step')}"
        )
    return windows(chain([first], frames), length, distance)


def _count(name: str, length: Length, first: Frame, rate: float | None) -> int:
    """Turn a length in frames or seconds into the number of frames that are read within it."""
    n_frames = 0.0
    if isinstance(length, Integral) or (isinstance(length, str) and length.isdecimal()):
        n_frames = int(length)
    elif re.fullmatch(r"(\d+\.?\d*|\.\d+)s", str(length)):
        if not (rate := rate or first.rate):
            raise ValueError(
                f"{flag(name)} is in seconds; give the frames a second, {flag('rate')}"
            )
        n_frames = float(str(length)[:-1]) * rate
    if not 0 < n_frames < sys.maxsize:
        raise ValueError(
            f"{flag(name)} must be a number of frames, or seconds as in 1.5s, not {length!r}"
        )
    return max(1, round(n_frames / first.stride))


def _merged(judged: Iterable[Judged]) -> Iterator[Judged]:
    """Join neighbouring windows with the same outcome. A running mean keeps memory use constant."""
    for _, run in groupby(judged, lambda one: _outcome(one[1])):
        (start, end), mean = next(run)
        for count, (span, verdict) in enumerate(run, 2):
            end = span[1]
            if mean and verdict:
                pairs: Any = zip(mean[:3], verdict[:3])
                figures: Any = [None if a is None else a + (b - a) / count for a, b in pairs]
                mean = Verdict._make([*figures, mean.rejected])
        yield (start, end), mean


def _outcome(verdict: Verdict | None) -> int | str:
    if verdict is None:
        return "blank"
    return "rejected" if verdict.rejected else int(verdict.scores.argmax())
