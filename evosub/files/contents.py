"""Which files of a folder or an archive are data, and which are notes that can be passed over."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import IO, Any

from PIL import Image

from evosub.files import images
from evosub.files.delimited import NUMBER
from evosub.files.errors import listing, reading
from evosub.files.options import flag
from evosub.files.trees import ARCHIVES, Member, as_stored
from evosub.files.videos import VIDEOS, open_video
from evosub.geometry.names import words

VIEWS = images.IMAGES | VIDEOS  # These files hold pictures.
ARRAYS = {".mat", ".npz", ".npy"}
TEXTS = {".csv", ".tsv", ".txt", ".tab", ".dat", ".data"}
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
PARQUET = {".parquet", ".pq"}
SERIES = ".ts series"  # A file that ends in .ts is a video, unless it starts as a time series does.
TABLES = TEXTS | WORKBOOKS | PARQUET
NUMBERS = ARRAYS | TABLES | {SERIES, ".arff"}
JSON_LINES = ".jsonl"  # Such a file is read only as a table of labels.
_KNOWN = VIEWS | NUMBERS
_MAY_BE_PROSE = {".txt", ".dat", ".data"}
_NOTE_NAMES = re.compile(
    r"read_?me|licen[cs]e|copying|manual|notes?|changelog|citation|info|about|description"
)
_DIGIT = re.compile(r"\d")
_MASK_FOLDERS = {"maps", "masks"}
_NOTES = re.compile(
    r".*\.(txt|md|rst|pdf|docx?|rtf|html?|csv|tsv|xlsx?|json|jsonl|xml|xmp|aae|thm|ya?ml|toml|ini|"
    r"cfg|db|log|srt|bib|py|pyc|ipynb|m|sh|bak|md5|model)|readme|licen[cs]e|copying|.*~|"
    r"_success|_(common_)?metadata|.*\.names"
)
# These files hold pictures, or lead to them, in a form that cannot be read.
_UNREADABLE = (
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".raw", ".dcm", ".exr"),
    *(".hdr", ".psd", ".svg", ".rm", ".rmvb", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"),
    *(".y4m", ".lnk", ".7z", ".rar", ".gz", *ARCHIVES),
)
# A folder with one of these words in its name holds tables about the pictures, and is no class.
_ASIDE = re.compile(
    r"label|annotation|metadata|ground_?truth|split|landmark|calib|"
    r"\b(meta|lists|docs?|notes|info|results|logs|masks|poses|bbox(es)?)\b"
)


def identified(members: list[Member]) -> list[Member]:
    """Correct the suffix of each file whose name does not tell what it holds."""
    suffixes = {member: _true_suffix(member) for member in as_stored(members)}
    # Recordings come with endings such as .tsd or .log. But a few such files among other data,
    # any that share a name with other data, and any among pictures are notes.
    known = [m for m in members if suffixes[m] in NUMBERS and not _NOTE_NAMES.search(words(m.stem))]
    stems = {*map(_stem, known)}
    unknown = [m for m in suffixes if _may_be_table(m, suffixes[m]) and _stem(m) not in stems]
    if len(unknown) > len(known) and VIEWS.isdisjoint(suffixes.values()):
        tables = {member for member in unknown if _is_mostly(NUMBER.fullmatch, _start(member))}
        # Another file with the same ending is a damaged recording, and must not vanish unnoticed.
        endings = {member.suffix for member in tables}
        suffixes |= {member: ".csv" for member in unknown if member.suffix in endings}
    return [m if suffixes[m] == m.suffix else replace(m, suffix=suffixes[m]) for m in members]


def _true_suffix(member: Member) -> str:
    name = member.parts[-1].lower()
    if member.suffix == ".ts":
        return SERIES if re.match(r"\s*[@#%]", _start(member)) else ".ts"
    if member.suffix in _KNOWN or _NOTES.fullmatch(name) or name.endswith(_UNREADABLE):
        return member.suffix
    # A name such as 1.png.bad or 1.png.orig marks an image that someone has set aside.
    is_set_aside = member.stem.lower().endswith(tuple(images.IMAGES))
    return ".png" if not is_set_aside and _opens(member, _open_image) else member.suffix


def _may_be_table(member: Member, suffix: str) -> bool:
    """Tell whether a file's ending leaves open that it holds a table in text."""
    name = member.parts[-1].lower()
    is_other = suffix in _KNOWN or name.endswith(_UNREADABLE) or _NOTES.fullmatch(name)
    return suffix == ".log" or not is_other


def _start(member: Member) -> str:
    """Return the ASCII characters among a file's first bytes, whether it is UTF-8 or UTF-16."""
    with reading(member.name), member.open() as file:
        return file.read(1024).decode("ascii", "ignore").replace("\0", "")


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
    if pictures and len(numbers) <= max(len(pictures), 2):  # Such tables are labels or notes.
        return views(members, key)
    if pictures:
        raise ValueError(
            f"holds both pictures ({listing((m.name for m in pictures), 2)}) and files of numbers "
            f"({listing((m.name for m in numbers), 2)}); leave one kind out with "
            f"{flag('ignore')}, as in *{pictures[0].suffix}, or choose a file with {flag('key')}"
        )
    return numbers


def files_named(members: list[Member], key: str) -> list[Member]:
    """Return the files that ``key`` names in full, or else those that have it as a word."""
    whole = [m for m in members if key in (m.name, m.stem) or fnmatchcase(m.parts[-1], key)]
    return whole or [m for m in members if f"_{words(key)}_" in f"_{words(m.stem)}_"]


def _without_notes(members: list[Member]) -> list[Member]:
    """Drop the text files that hold prose.

    Among recordings of the same ending and depth, such a file is dropped only if it is named as a
    note. Otherwise it is kept as a damaged recording, so that reading it gives an error.
    """
    doubtful = as_stored(m for m in members if m.suffix in _MAY_BE_PROSE)
    prose = {member for member in doubtful if not _is_mostly(_DIGIT.search, _start(member))}
    peers = {(len(m.parts), m.suffix) for m in doubtful if m not in prose}
    return [
        m
        for m in members
        if not m.parts[-1].startswith("~$")  # Excel locks an open workbook with such a file.
        and not (m in prose and (len(m.parts), m.suffix) not in peers)
        and not (m in prose and _NOTE_NAMES.search(words(m.stem)))
    ]


def _is_mostly(is_number: Callable[[str], Any], text: str) -> bool:
    """Tell whether at least half of the words or cells in this text pass as numbers."""
    cells = re.findall(r"[^\s,;|]+", text)
    return bool(cells) and 2 * len([*filter(is_number, cells)]) >= len(cells)


def views(members: list[Member], key: str | None = None) -> list[Member]:
    """Keep the images and videos, except for a folder of masks that lies among a set's images."""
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
    for member in as_stored(members):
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


def check_no_folder_is_lost(members: list[Member], places: Mapping[Member, tuple]) -> None:
    """Refuse a folder of tables or arrays that stands where a class or a set would.

    Among pictures, any such folder would be passed over. Among tables, one of .log files would.
    """
    file, place = next(iter(places.items()))
    unread = {".log", *(NUMBERS if file.suffix in VIEWS else ())}
    outer = file.parts[: len(file.parts) - 1 - len(place)]
    folders = {m.parts[:depth] for m in places for depth in range(len(m.parts))}
    holders = {m.parts[:-1] for m in places}
    lost = []
    for member in members:
        if member.suffix in unread and member.parts[: len(outer)] == outer:
            depth = max(d for d in range(len(member.parts)) if member.parts[:d] in folders)
            own = "/".join(member.parts[depth:-1]).lower()  # These folders hold no data.
            if own and member.parts[:depth] not in holders and not _ASIDE.search(own):
                lost.append(member)
    lost = [m for m in lost if m.suffix != ".log" or _is_mostly(NUMBER.fullmatch, _start(m))]
    if lost := _without_notes(lost):
        raise ValueError(
            f"{'/'.join(lost[0].parts[:-1])} holds tables or arrays, such as {lost[0].parts[-1]}, "
            f"which cannot be read with the {file.suffix.split()[0]} files of the other folders; "
            f"convert them, or leave the folder out with {flag('ignore')}"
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
