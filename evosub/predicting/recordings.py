"""Videos, logs and other sets as streams of frames, of which only a few are in memory at once."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from evosub.files import images
from evosub.files.data import SetData
from evosub.files.decoding import member_frames
from evosub.files.errors import reading
from evosub.files.folders import holds_pictures, open_groups
from evosub.files.loading import is_tree, load_sets
from evosub.files.options import Options
from evosub.files.pieces import named_pieces
from evosub.files.plain_tables import PlainTable, plain_table
from evosub.files.proportions import checked_aspect
from evosub.files.trees import Member
from evosub.files.videos import VIDEOS

_BLACK = 3  # Video codecs leave a black picture up to this bright, on a scale of 255.


class Frame(NamedTuple):
    """An image of a video or a row of a log.

    ``number`` is its place in the recording, counted from 0. If frames are skipped, it stands for
    ``stride`` of them. Only a video gives its time in ``seconds`` and its frame ``rate``.
    """

    values: np.ndarray
    number: int
    stride: int = 1
    seconds: float | None = None
    rate: float | None = None

    @property
    def is_blank(self) -> bool:
        return not self.values.any() if self.rate is None else bool(self.values.max() <= _BLACK)


# A recording's name and frames. Read all of its frames before asking for the next recording.
Recording = tuple[str, Iterator[Frame]]


def numbered(vectors: Iterable[np.ndarray]) -> Iterator[Frame]:
    """Turn the vectors of a set into frames."""
    return (Frame(np.asarray(values), number) for number, values in enumerate(vectors))


def recordings(path: Path, how: dict[str, Any]) -> Iterator[Recording]:
    """Yield each set that `load_sets` would find with the options ``how``, without cutting it.

    Images, videos and plain tables are streamed. Other files are loaded first.
    """
    # If a set size is given, a log needs no set column. This one is so large that it cuts nothing.
    how = how | {"set_size": sys.maxsize, "unlabelled": True}
    options = Options(**how)
    if _can_stream(path, options):
        with reading(path), open_groups(path, options) as groups:
            for (name, _), members in groups.items():
                yield name, _pictures(path, name, members, options)
    elif path.is_file() and not options.size and (table := plain_table(path, options)):
        for name, rows in groupby(_rows(table), itemgetter(0)):
            yield name, numbered(map(itemgetter(1), rows))
    else:
        data = load_sets(path, **how)
        for name, vectors in zip(data.names, data.sets):
            yield name.removesuffix("#1"), numbered(vectors)


def queries(path: Path, how: dict[str, Any]) -> Iterator[tuple[str, Any, np.ndarray]]:
    """Yield the name, label and vectors of each set. Videos that are cut into sets are streamed."""
    options = Options(**how)
    if options.set_size and _can_stream(path, options):
        with reading(path), open_groups(path, options) as groups:
            has_videos = any(members[0].suffix in VIDEOS for members in groups.values())
        if has_videos:
            yield from _pieces(path, options)
            return
    data = load_sets(path, **how)
    labels = [None] * len(data.sets) if data.labels is None else data.labels
    yield from zip(file_names(path, data, how), labels, data.sets)


def file_names(path: Path, data: SetData, how: dict[str, Any]) -> list[str]:
    """Return the names of the sets. A set that is one photo is named after the photo's file."""
    if not (data.preprocessing.get("set_size") and is_tree(path)):
        return data.names
    size, files = data.preprocessing["set_size"], dict[str, str]()
    with open_groups(path, Options(**how)) as groups:
        known = set(data.names)
        for (name, _), members in groups.items():
            is_one_each = f"{name}#{len(members) + 1}" not in known  # A file may have many pages.
            if is_one_each and (size == 1 or (len(members) == 1 and path.is_file())):
                files |= {f"{name}#{i}": member.name for i, member in enumerate(members, 1)}
    return [files.get(name, name) for name in data.names]


def _can_stream(path: Path, options: Options) -> bool:
    """Tell whether these are pictures whose size and colour are known before any is read."""
    settled = bool(options.size) and options.channels != "auto"
    return settled and path.exists() and is_tree(path) and holds_pictures(path, options)


def _pieces(path: Path, options: Options) -> Iterator[tuple[str, Any, np.ndarray]]:
    """Yield the name, label and images of each set that ``set_size`` cuts from the pictures."""
    assert options.set_size
    with open_groups(path, options) as groups:
        for (name, label), members in groups.items():
            runs = _runs(_pictures(path, name, members, options), options.set_size)
            for own_name, piece in named_pieces(name, runs, options.set_size):
                yield own_name, None if options.unlabelled else label, piece


def _runs(frames: Iterator[Frame], size: int) -> Iterator[np.ndarray]:
    while run := [frame.values for frame in islice(frames, size)]:
        yield np.stack(run)


def _pictures(path: Path, name: str, members: list[Member], options: Options) -> Iterator[Frame]:
    number = 0
    with reading(path):
        for member in members:
            is_video = member.suffix in VIDEOS
            stride = options.frame_step if is_video else 1
            frames = member_frames(member, None, options)
            with warnings.catch_warnings():
                # Pillow warns of large images, but images.MAX_PIXELS is the limit that counts.
                warnings.simplefilter("ignore", Image.DecompressionBombWarning)
                first = next(frames)
            for image in chain([first], frames):
                if number == 0:
                    height, width = images.frame_shape(image)
                    checked_aspect([name], [[width / height]], options)
                info = image.info if is_video and isinstance(image, Image.Image) else {}
                values = images.pixels(image, options)
                yield Frame(values, number, stride, info.get("seconds"), info.get("rate"))
                number += stride


def _rows(table: PlainTable) -> Iterator[tuple[str, np.ndarray]]:
    for block in table.blocks():
        for values, *ids in zip(block.values, *block.ids):
            yield "/".join(ids) or table.path.name, values
