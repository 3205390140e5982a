"""A folder, zip or tar as one list of files. Archives are read in place, never extracted."""

import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import IO, Any

from natsort import natsorted, ns

from evosub.files.options import Options, composed, flag

ARCHIVES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")
MAX_FILES = 1_000_000
MAX_ARCHIVE_BYTES = 100 * 10**9
_STRAYS = (".*", "__macosx", "@eadir", "$recycle.bin")


@dataclass(frozen=True, eq=False)
class Member:
    """A file in a tree. Reading by ``position`` passes over a compressed tar only once."""

    parts: tuple[str, ...]
    position: int
    open: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @property
    def suffix(self) -> str:
        return "." + self.parts[-1].rpartition(".")[2].lower()


@contextmanager
def open_tree(path: Path, options: Options) -> Iterator[list[Member]]:
    """List the files in natural order (2 before 10), without stray and ignored ones."""
    if path.is_dir():
        yield _members(_walk(path, options), options)
    elif path.suffix.lower() == ".zip":
        try:
            zipped = zipfile.ZipFile(path, metadata_encoding=options.encoding or "utf-8")
        except UnicodeDecodeError:
            raise ValueError(
                f"the file names are not UTF-8; give {flag('encoding')}, such as cp850 for a "
                "zip made by Windows in Western Europe"
            ) from None
        with zipped:
            infos = (info for info in zipped.infolist() if not info.is_dir())
            found = ((i.filename, i.file_size, partial(zipped.open, i)) for i in infos)
            yield _members(found, options)
    elif path.name.lower().endswith(ARCHIVES):
        with tarfile.open(path) as tar:
            files = ((i.name, i.size, partial(tar.extractfile, i)) for i in tar if not i.isdir())
            members = _members(files, options)
            # tarfile takes a cut inside a header for the end of the archive.
            tar.fileobj.seek(tar.offset)
            if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise ValueError("the archive is truncated or damaged")
            yield members
    else:
        yield [Member((path.name,), 0, lambda: path.open("rb"))]


def _walk(folder: Path, options: Options, prefix: str = "") -> Iterator[tuple[str, int, Any]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            path = folder / entry.name
            if entry.is_symlink() and not path.exists():
                if not _is_left_out([entry.name], options):
                    raise ValueError(
                        f"{prefix}{entry.name} is a broken link; mend it or leave it out with "
                        f"{flag('ignore')}"
                    )
            elif not entry.is_dir():
                yield prefix + entry.name, 0, partial(path.open, "rb")
            elif not _is_left_out([entry.name], options):
                if entry.is_symlink() and folder.resolve().is_relative_to(path.resolve()):
                    continue  # a link back to a folder that is being read
                yield from _walk(path, options, f"{prefix}{entry.name}/")


def _is_left_out(parts: Iterable[str], options: Options) -> bool:
    globs = [*_STRAYS, *(glob.lower() for glob in options.ignore)]
    return any(fnmatch(composed(part).lower(), glob) for part in parts for glob in globs)


def _members(files: Iterable[tuple[str, int, Any]], options: Options) -> list[Member]:
    members, total = [], 0
    for position, (name, n_bytes, opener) in enumerate(files):
        total += n_bytes
        if position >= MAX_FILES:
            raise ValueError(f"more than the limit of {MAX_FILES:,} files")
        if total > MAX_ARCHIVE_BYTES:
            raise ValueError(f"unpacks to more than the limit of {MAX_ARCHIVE_BYTES / 1e9:g} GB")
        name = composed(name).replace("\\", "/")  # Some Windows tools write backslashes.
        # iCloud leaves a hidden stub in place of a file, which must not pass for a stray one.
        name = re.sub(r"(^|/)\.([^/]+)\.icloud$", r"\1\2", name)
        parts = tuple(part for part in name.split("/") if part not in ("", ".", ".."))
        if parts and not _is_left_out(parts, options):
            members.append(Member(parts, position, opener))
    members.sort(key=lambda member: member.parts)
    return natsorted(members, key=lambda member: member.parts, alg=ns.IGNORECASE)
