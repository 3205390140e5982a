"""What the files and folders of a tree are: data, parts of a split, or things to pass over."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import IO, Any

from PIL import Image

from evosub.files import images
from evosub.files.columns import words
from evosub.files.errors import listing, reading
from evosub.files.options import flag
from evosub.files.trees import ARCHIVES, Member
from evosub.files.videos import VIDEOS, open_video

VIEWS = images.IMAGES | VIDEOS
ARRAYS = {".mat", ".npz", ".npy"}
TEXTS = {".csv", ".tsv", ".txt", ".tab", ".dat", ".data"}
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
PARQUET = {".parquet", ".pq"}
SERIES = ".ts series"  # A file that ends in .ts is a video, unless it starts as a time series does.
TABLES = TEXTS | WORKBOOKS | PARQUET
NUMBERS = ARRAYS | TABLES | {SERIES, ".arff"}
_MAY_BE_PROSE = {".txt", ".dat", ".data"}
_NOTE_NAMES = re.compile(r"read_?me|licen[cs]e|copying|manual|notes?|changelog|citation|info")
_MASK_FOLDERS = {"maps", "masks"}
_NOTES = re.compile(
    r".*\.(txt|md|rst|pdf|docx?|rtf|html?|csv|tsv|xlsx?|json|jsonl|xml|xmp|aae|thm|ya?ml|toml|ini|"
    r"cfg|db|log|srt|bib|py|pyc|ipynb|m|sh|bak|md5|model)|readme|licen[cs]e|copying|.*~|"
    r"_success|_(common_)?metadata|.*\.names"
)
# These hold pictures, or lead to them, in a form that cannot be read.
_UNREADABLE = (
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".raw", ".dcm", ".exr"),
    *(".hdr", ".psd", ".svg", ".rm", ".rmvb", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"),
    *(".y4m", ".lnk", ".7z", ".rar", ".gz", *ARCHIVES),
)
_PART = (
    r"train(ing)?|test(ing)?|val(id(ation|ate)?)?|dev(el(opment)?)?|eval(uation)?|hold_?out|"
    r"held_?out|gallery|probes?|query|queries|(fold|split)_?\d+"
)
_PLAIN_PART = rf"({_PART}|sets?|data|dataset|images?|imgs?|videos?|split|\d|_)+"


def identified(members: list[Member]) -> list[Member]:
    """Correct the suffix of each file whose name does not tell what it holds."""
    in_order = sorted(members, key=lambda member: member.position)
    suffixes = {member: _true_suffix(member) for member in in_order}
    return [m if suffixes[m] == m.suffix else replace(m, suffix=suffixes[m]) for m in members]


def _true_suffix(member: Member) -> str:
    name = member.parts[-1].lower()
    if member.suffix == ".ts":
        return SERIES if re.match(r"\s*[@#%]", _start(member)) else ".ts"
    if member.suffix in VIEWS | NUMBERS or _NOTES.fullmatch(name) or name.endswith(_UNREADABLE):
        return member.suffix
    # A name such as 1.png.bad or 1.png.orig marks an image that someone has set aside.
    is_set_aside = member.stem.lower().endswith(tuple(images.IMAGES))
    return ".png" if not is_set_aside and _opens(member, _open_image) else member.suffix


def _start(member: Member) -> str:
    """Return the ASCII characters of a file's first bytes, in whichever encoding they are."""
    with reading(member.name), member.open() as file:
        return file.read(4096).decode("ascii", "ignore").replace("\0", "")


def data_files(members: list[Member], key: str | None) -> list[Member]:
    """Return the files that hold the data: either images and videos, or tables and arrays."""
    inside = [m for m in members if key in m.parts[:-1]] or members
    pictures = [m for m in inside if m.suffix in VIEWS]
    annotated = {m.stem for m in pictures}
    numbers = [m for m in inside if m.suffix in NUMBERS and m.stem not in annotated]
    numbers = _without_notes(numbers) if len(numbers) > len(pictures) else []
    if not pictures and not numbers:
        raise ValueError("holds no images, videos, tables or arrays")
    if key is not None and inside is members and (named := files_named(numbers, key)):
        return named
    if pictures and len(numbers) <= max(len(pictures), 2):  # Those few are labels or notes.
        return views(members, key)
    if pictures:
        raise ValueError(
            f"holds both pictures ({listing((m.name for m in pictures), 2)}) and files of numbers "
            f"({listing((m.name for m in numbers), 2)}); leave one kind out with "
            f"{flag('ignore')}, as in *{pictures[0].suffix}, or choose a file with {flag('key')}"
        )
    return numbers


def files_named(members: list[Member], key: str) -> list[Member]:
    """Return the files that ``key`` names in full, or else those with it as a word."""
    whole = [m for m in members if key in (m.name, m.stem) or fnmatchcase(m.parts[-1], key)]
    return whole or [m for m in members if f"_{words(key)}_" in f"_{words(m.stem)}_"]


def _without_notes(members: list[Member]) -> list[Member]:
    """Drop text that is prose. Among recordings it must be named so, or it is a damaged one."""
    doubtful = sorted((m for m in members if m.suffix in _MAY_BE_PROSE), key=lambda m: m.position)
    prose = {member for member in doubtful if not _is_mostly_numbers(_start(member))}
    peers = {(len(m.parts), m.suffix) for m in doubtful if m not in prose}
    return [
        m
        for m in members
        if not m.parts[-1].startswith("~$")  # Excel's lock on an open workbook
        and not (m in prose and (len(m.parts), m.suffix) not in peers)
        and not (m in prose and _NOTE_NAMES.search(words(m.stem)))
    ]


def _is_mostly_numbers(text: str) -> bool:
    cells = re.findall(r"[^\s,;|]+", text)
    return bool(cells) and 2 * sum(bool(re.search(r"\d", cell)) for cell in cells) >= len(cells)


def views(members: list[Member], key: str | None = None) -> list[Member]:
    """Keep the images and videos, but not a folder of masks that lies among its views."""
    members = [m for m in members if m.suffix in VIEWS]
    folders = {m.parts[:-1] for m in members}
    masks = {f for f in folders if f and f[-1].lower() in _MASK_FOLDERS and f[:-1] in folders}
    members = [m for m in members if m.parts[:-1] not in masks]
    if not members:
        raise ValueError("holds no images or videos")
    if key is not None and not (members := [m for m in members if key in m.parts[:-1]]):
        raise ValueError(f"has no subfolder {key!r} with images or videos for {flag('key')}")
    return members


def check_nothing_is_lost(members: list[Member], kept: list[Member], key: str | None) -> None:
    """Refuse a tree in which a picture, a set or a class would be passed over."""
    readable = VIEWS if kept[0].suffix in VIEWS else VIEWS | NUMBERS
    kept = [m for m in members if m.suffix in readable]
    folders = {m.parts[:depth] for m in kept for depth in range(len(m.parts))}
    sets = {m.parts[:-1] for m in kept if m.suffix not in VIDEOS}
    stems = folders | {_stem(m) for m in kept}
    for member in sorted(members, key=lambda member: member.position):
        name = member.parts[-1].lower()
        if member.suffix in readable or _NOTES.fullmatch(name):
            continue
        # A RAW file beside its JPEG, or an archive beside its folder, is only a second copy.
        if _stem(member) in stems or (key is not None and key not in member.parts[:-1]):
            continue
        holder = member.parts[:-1]
        is_lost_folder = holder not in folders and holder[:-1] not in sets
        if name.endswith(_UNREADABLE) or is_lost_folder or _opens(member, _open_image, open_video):
            raise ValueError(
                f"{member.name} cannot be read with the other files; convert, rename or unpack "
                f"it, or leave it out with {flag('ignore')}"
            )


def _stem(member: Member) -> tuple[str, ...]:
    return (*member.parts[:-1], re.sub(r"(\.tar)?\.\w+$", "", member.parts[-1]))


def _open_image(file: IO[bytes]) -> Any:
    return Image.open(file, formats=images.SIGNED_FORMATS)


def _opens(member: Member, *openers: Callable[[IO[bytes]], Any]) -> bool:
    """Tell whether a file holds pictures that one of these functions can open."""
    with reading(member.name), member.open() as file:
        for opener in openers:
            try:
                file.seek(0)
                with opener(file) as opened:
                    return isinstance(opened, Image.Image) or bool(opened.streams.video)
            except Image.DecompressionBombError:  # It is an image, and is refused when it is read.
                return True
            except Exception:  # Decoders raise almost any type on a file that is not theirs.
                continue
    return False


def is_part(folder: str) -> bool:
    """Tell whether a name says no more than which part of a split a folder holds."""
    return bool(re.search(_PART, words(folder))) and not re.sub(_PLAIN_PART, "", words(folder))


def check_not_a_split(folders: Iterable[str]) -> None:
    """Refuse would-be classes that are parts of a split. One class may well be named train."""
    names = sorted(folders)
    mention = [name for name in names if re.search(rf"(^|_)({_PART})(set|data)?(_|$)", words(name))]
    if len(mention) == len(names) > 1 or sum(map(is_part, names)) >= max(2, len(names) / 2):
        raise ValueError(f"holds the parts {listing(names)}; choose one with {flag('key')}")


def check_files_are_not_a_split(members: list[Member]) -> None:
    """Refuse files whose names differ only as train and test do."""
    twins: dict[str, dict[bool, str]] = {}
    for member in members:
        stem = words(member.stem)
        if part := re.search(rf"(?<![a-z])({_PART})(?![a-z])", stem):
            rest = re.sub(r"[\d_]", "", stem.replace(part[0], ""))
            pair = twins.setdefault(rest, {})
            pair[part[0].startswith("train")] = member.parts[-1]
            if len(pair) == 2:
                raise ValueError(
                    f"holds the parts {pair[True]} and {pair[False]}; choose with {flag('key')}, "
                    "which takes a file's name or a word in it, such as train"
                )
