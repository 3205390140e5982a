"""Sets from a folder or an archive, and the decoding of its images and videos."""

import io
import math
import os
import warnings
from collections import deque
from collections.abc import Container, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from evosub.files import images
from evosub.files.contents import VIEWS, check_nothing_is_lost, data_files, files_named, identified
from evosub.files.data import SetData
from evosub.files.errors import reading
from evosub.files.label_files import LabelTable, find_label_table, label_partners
from evosub.files.layout import Groups, find_places, group
from evosub.files.members import read_as_one, read_members
from evosub.files.options import Options
from evosub.files.proportions import checked_aspect
from evosub.files.trees import Member, open_tree
from evosub.files.videos import VIDEOS, video_frames

MAX_IMAGE_BYTES = 10**9
_THREADED_BYTES = 30_000  # a smaller file decodes faster than it is handed to a thread
_N_THREADS = min(4, os.cpu_count() or 1)


@dataclass
class _Tree:
    """An open tree: all its files, those with the data, and the table that labels them, if any."""

    members: list[Member]
    places: dict[Member, tuple]
    table: LabelTable | None
    root: str
    options: Options

    def grouped(self, wholes: Container[Member]) -> Groups:
        if self.table:
            return self.table.group(self.places, wholes, self.options)
        return group(self.places, wholes, self.root, self.options)

    def videos(self) -> set[Member]:
        return {member for member in self.places if member.suffix in VIDEOS}


@contextmanager
def _open(path: Path, options: Options) -> Iterator[_Tree]:
    with open_tree(path, options) as listed:
        members = identified(listed)
        kept = data_files(members, options.key)
        check_nothing_is_lost(members, kept, options.key)
        folder = options.key if options.key in kept[0].parts[:-1] else None
        if folder or (options.key and files_named(kept, options.key)):
            options = replace(options, key=None)  # Otherwise it names something within each file.
        table, kept = find_label_table(members, kept, path, options)
        places = find_places(kept, folder, is_folder=path.is_dir())
        if table and table.adds_nothing(places, options):
            table = None
        yield _Tree(members, places, table, path.resolve().name, options)


def read_folder(path: Path, options: Options) -> SetData:
    """Read a folder, an archive, or one image or video."""
    with _open(path, options) as tree:
        files = list(tree.places)
        if files[0].suffix in VIEWS:
            data = read_groups(tree.grouped(tree.videos()), options)
        elif tree.table or not (whole := read_as_one(files, tree.members, path, tree.options)):
            data = read_members(tree.places, tree.grouped, tree.options)
        else:
            data = whole
    if isinstance(options.pattern, str):
        data.preprocessing["pattern"] = [options.pattern]
    return tree.table.completed(data) if tree.table else data


@contextmanager
def open_groups(path: Path, options: Options) -> Iterator[Groups]:
    """Find the files of each set, without reading them. A file of numbers counts as a set."""
    with _open(path, options) as tree:
        yield tree.grouped({m for m in tree.places if m.suffix not in images.IMAGES})


def holds_pictures(path: Path, options: Options) -> bool:
    """Tell whether the data of a tree is images and videos."""
    with _open(path, options) as tree:
        return next(iter(tree.places)).suffix in VIEWS


def left_out(path: Path, options: Options) -> list[str]:
    """Name the files that were not used, apart from hidden and ignored ones."""
    with _open(path, options) as tree:
        used = {*tree.places, tree.table and tree.table.source}
    if len(tree.places) == 1:
        used |= {*label_partners(next(iter(tree.places)), tree.members)}
    wanted = (m for m in tree.members if options.key is None or options.key in m.parts[:-1])
    return [member.name for member in wanted if member not in used]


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
