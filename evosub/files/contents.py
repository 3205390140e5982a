"""What the files and folders of a tree are: views, parts of a split, or things to pass over."""

import re
from collections.abc import Iterable

from PIL import Image

from evosub.files import images
from evosub.files.columns import words
from evosub.files.errors import listing, reading
from evosub.files.options import flag
from evosub.files.trees import ARCHIVES, Member
from evosub.files.videos import VIDEOS, open_video

_VIEWS = images.IMAGES | VIDEOS
_MASK_FOLDERS = {"maps", "masks"}
_NOTES = re.compile(
    r".*\.(txt|md|rst|pdf|docx?|rtf|html?|csv|tsv|xlsx?|json|jsonl|xml|xmp|aae|thm|ya?ml|toml|ini|"
    r"cfg|db|log|srt|bib|py|pyc|ipynb|m|sh|bak|md5|model)|readme|licen[cs]e|copying|.*~"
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


def views(members: list[Member], key: str | None = None) -> list[Member]:
    """Keep the images and videos, but not a folder of masks that lies among its views."""
    members = [m for m in members if m.suffix in _VIEWS]
    folders = {m.parts[:-1] for m in members}
    masks = {f for f in folders if f and f[-1].lower() in _MASK_FOLDERS and f[:-1] in folders}
    members = [m for m in members if m.parts[:-1] not in masks]
    if not members:
        raise ValueError("holds no images or videos")
    if key is not None and not (members := [m for m in members if key in m.parts[:-1]]):
        raise ValueError(f"has no subfolder {key!r} with images or videos for {flag('key')}")
    return members


def check_nothing_is_lost(members: list[Member], key: str | None) -> None:
    """Refuse a tree in which ``views`` would pass over a picture, a set or a class."""
    kept = [m for m in members if m.suffix in _VIEWS]
    folders = {m.parts[:depth] for m in kept for depth in range(len(m.parts))}
    sets = {m.parts[:-1] for m in kept if m.suffix in images.IMAGES}
    stems = folders | {_stem(m) for m in kept}
    for member in sorted(members, key=lambda member: member.position):
        name = member.parts[-1].lower()
        if member.suffix in _VIEWS or _NOTES.fullmatch(name):
            continue
        # A RAW file beside its JPEG, or an archive beside its folder, is only a second copy.
        if _stem(member) in stems or (key is not None and key not in member.parts[:-1]):
            continue
        holder = member.parts[:-1]
        is_lost_folder = holder not in folders and holder[:-1] not in sets
        if name.endswith(_UNREADABLE) or is_lost_folder or _holds_pictures(member):
            raise ValueError(
                f"{member.name} is not named as an image or video that can be read; convert, "
                f"rename or unpack it, or leave it out with {flag('ignore')}"
            )


def _stem(member: Member) -> tuple[str, ...]:
    return (*member.parts[:-1], re.sub(r"(\.tar)?\.\w+$", "", member.parts[-1]))


def _holds_pictures(member: Member) -> bool:
    with reading(member.name), member.open() as file:
        for opener in (lambda file: Image.open(file, formats=images.SIGNED_FORMATS), open_video):
            try:
                file.seek(0)
                with opener(file) as opened:
                    return isinstance(opened, Image.Image) or bool(opened.streams.video)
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
