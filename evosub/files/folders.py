"""Sets of images and videos, told apart by their folders or file names."""

import io
import math
import os
import re
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np
from PIL import Image

from evosub.files import images
from evosub.files.contents import check_not_a_split, check_nothing_is_lost, is_part, views
from evosub.files.data import SetData
from evosub.files.errors import listing, reading
from evosub.files.options import Options, flag
from evosub.files.proportions import checked_aspect
from evosub.files.trees import Member, open_tree
from evosub.files.videos import VIDEOS, video_frames

COIL_NAME = r"^(obj\d+)__\d+\."
MAX_IMAGE_BYTES = 10**9
_THREADED_BYTES = 30_000  # a smaller file decodes faster than it is handed to a thread
_N_THREADS = min(4, os.cpu_count() or 1)

Groups = dict[tuple[str, str | None], list[Member]]  # each set's files, by its name and label


def read_folder(path: Path, options: Options) -> SetData:
    """Read a folder, an archive, or one image or video."""
    with open_groups(path, options) as groups:
        data = read_groups(groups, options)
    if isinstance(options.pattern, str):
        data.preprocessing["pattern"] = [options.pattern]
    return data


@contextmanager
def open_groups(path: Path, options: Options) -> Iterator[Groups]:
    """Find the files of each set, without decoding them."""
    with open_tree(path, options) as members:
        kept = views(members, options.key)
        check_nothing_is_lost(members, options.key)
        places = _places(kept, options.key, is_folder=path.is_dir())
        yield _group(places, path.resolve().name, options)


def left_out(path: Path, options: Options) -> list[str]:
    """Name the files that belong to no set, apart from hidden and ignored ones."""
    with open_tree(path, options) as members:
        kept = set(views(members, options.key))
    wanted = (m for m in members if options.key is None or options.key in m.parts[:-1])
    return [member.name for member in wanted if member not in kept]


def _places(members: list[Member], key: str | None, is_folder: bool) -> dict[Member, tuple]:
    """Give each file the folders above it, without those that only wrap the data."""
    folders = [m.parts[:-1] for m in members]
    n_wrappers = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*folders))))
    if key is not None:
        if key not in folders[0][:n_wrappers]:
            raise ValueError(f"has several subfolders named {key!r}; give the path of one")
        n_wrappers = folders[0].index(key) + 1
    elif is_folder:
        # A lone folder may be the only class, unless it is named as a part of a split.
        parts = [i + 1 for i, name in enumerate(folders[0][:n_wrappers]) if is_part(name)]
        n_wrappers = min(n_wrappers, max(0, max(map(len, folders)) - 2, *parts))
    places = {member: folder[n_wrappers:] for member, folder in zip(members, folders)}
    check_not_a_split({place[0] for place in places.values() if place})
    return places


def _group(places: dict[Member, tuple], root: str, options: Options) -> Groups:
    pattern, names = options.pattern, [member.parts[-1] for member in places]
    is_flat = len(set(places.values())) == 1 and len(places) > 1
    if not isinstance(pattern, str):  # a list, from `preprocessing`, holds patterns to try
        fitting = (p for p in pattern or () if is_flat and all(re.search(p, n) for n in names))
        pattern = next(fitting, None)
    if not pattern and is_flat and any(re.search(COIL_NAME, name) for name in names):
        pattern = COIL_NAME
    if not pattern:
        _check_depths(places)
    groups: Groups = {}
    for member, place in places.items():
        label = place[0] if place else None
        if pattern:
            label, set_name = _match(pattern, member)
            place = (*(() if is_flat else place), label, set_name)
        if member.suffix in VIDEOS:
            place = (*places[member], member.parts[-1])
        groups.setdefault(("/".join(filter(None, place)) or root, label), []).append(member)
    return groups


def _check_depths(places: dict[Member, tuple]) -> None:
    depths = {len(p): m.name for m, p in places.items() if m.suffix in images.IMAGES}
    is_labelled = {bool(place): member.name for member, place in places.items()}
    for examples in (depths, is_labelled):
        if len(examples) > 1:
            raise ValueError(
                f"files lie at different depths ({listing(examples.values())}); move the odd "
                f"ones, or leave them out with {flag('ignore')}"
            )
    if depths and max(depths) > 2:
        raise ValueError(
            f"{depths[max(depths)]} lies deeper than class/set/image; choose a subfolder with "
            f"{flag('key')}"
        )


def _match(pattern: str, member: Member) -> tuple[str, str | None]:
    """Return the label and the set that a file's name states."""
    with reading(flag("pattern")):
        match = re.search(pattern, member.parts[-1])
    if not match:
        raise ValueError(
            f"{member.name} does not match {pattern}; change {flag('pattern')} or leave the file "
            f"out with {flag('ignore')}"
        )
    named = match.groupdict()
    unnamed = [g for i, g in enumerate(match.groups(), 1) if i not in match.re.groupindex.values()]
    if not (label := named.get("label") or next(iter(unnamed), None)):
        raise ValueError(f"{flag('pattern')} needs a (group) around the label in {member.name}")
    return label, named.get("set")


def read_groups(groups: Groups, options: Options) -> SetData:
    """Decode the files of each set."""
    members = [member for files in groups.values() for member in files]
    aspects = {}

    def read(options: Options) -> list[np.ndarray]:
        options.check_memory(len(members) * math.prod(options.size) * options.n_planes)
        decoded, n_bytes = {}, 0
        for member, (frames, aspect) in _decode_all(members, options):
            decoded[member], aspects[member] = frames, aspect
            n_bytes += sum(frame.nbytes for frame in frames)
            options.check_memory(n_bytes)
        return [images.stacked([f for m in of for f in decoded.pop(m)]) for of in groups.values()]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # MAX_PIXELS decides
        if options.size is None:
            options = replace(options, size=_sample_size(members))
        sets, options = images.settled(read, options)
    names, labels = map(list, zip(*groups))
    of_sets = [[aspects[member] for member in files] for files in groups.values()]
    return SetData(
        sets,
        None if None in labels else np.array(labels),
        names,
        images.image_preprocessing(options) | {"aspect": checked_aspect(names, of_sets, options)},
    )


def _sample_size(members: list[Member]) -> list[int]:
    """Choose the size from a few files spread over the whole."""
    shapes = []
    for member in _as_stored(members[:: math.ceil(len(members) / 9)]):
        for frame in member_frames(member, None, Options()):
            shapes.append(images.frame_shape(frame))
            break
    return images.default_size(shapes)


def _as_stored(members: Iterable[Member]) -> list[Member]:
    return sorted(members, key=lambda member: member.position)


def _content(member: Member) -> bytes:
    with reading(member.name), member.open() as file:
        chunks = []
        while chunk := file.read(10**6):
            chunks.append(chunk)
            if len(chunks) * 10**6 > MAX_IMAGE_BYTES:
                raise ValueError(f"over the limit of {MAX_IMAGE_BYTES / 1e9:g} GB for an image")
    return b"".join(chunks)


def member_frames(
    member: Member, content: bytes | None, options: Options
) -> Iterator[images.Frame]:
    """Decode a file's frames one by one, from its ``content`` if that has been read."""
    with reading(member.name), member.open() if content is None else io.BytesIO(content) as file:
        frames: Iterator[images.Frame]
        if member.suffix in VIDEOS:
            frames = video_frames(file, options.frame_step)
        else:
            frames = images.image_frames(file, options.size)
        if (first := next(frames, None)) is None:
            raise ValueError("holds no frames")
        yield first
        yield from frames


def _decode(member: Member, content: bytes | None, options: Options) -> tuple[list, float]:
    """Return the pixels of each frame, and the width over the height before resizing."""
    frames = []
    for frame in member_frames(member, content, options):
        frames.append(images.pixels(frame, options))
        options.check_memory(len(frames) * frames[-1].nbytes)
    height, width = images.frame_shape(frame)
    return frames, width / height


def _decode_all(members: list[Member], options: Options) -> Iterator[tuple[Member, tuple]]:
    """Read the files in this thread, and decode a few large images at a time in others."""
    pending: deque[tuple[Member, Future]] = deque()
    with ThreadPoolExecutor(_N_THREADS) as pool:
        for member in _as_stored(members):
            content = None if member.suffix in VIDEOS else _content(member)
            if content is None or len(content) < _THREADED_BYTES:
                yield member, _decode(member, content, options)
            else:
                pending.append((member, pool.submit(_decode, member, content, options)))
            if len(pending) > _N_THREADS:
                oldest, job = pending.popleft()
                yield oldest, job.result()
        for member, job in pending:
            yield member, job.result()
