"""Recognise the parts of a split, such as train and test, so that they never become classes."""

import re
from collections.abc import Iterable

from evosub.files.errors import listing
from evosub.files.options import flag
from evosub.files.trees import Member
from evosub.geometry.names import words

_PART = (
    r"train(ing)?|test(ing)?|val(id(ation|ate)?)?|dev(el(opment)?)?|eval(uation)?|hold_?out|"
    r"held_?out|gallery|probes?|query|queries|(fold|split)_?\d+"
)
_PLAIN_PART = rf"({_PART}|sets?|data|dataset|images?|imgs?|videos?|split|\d|_)+"


def is_part(folder: str) -> bool:
    """Tell whether a folder's name, such as train_images, says only which part it holds."""
    return bool(re.search(_PART, words(folder))) and not re.sub(_PLAIN_PART, "", words(folder))


def check_not_a_split(folders: Iterable[str]) -> None:
    """Refuse folders that are the parts of a split. A single class may still be called train."""
    names = sorted(folders)
    mention = [name for name in names if re.search(rf"(^|_)({_PART})(set|data)?(_|$)", words(name))]
    if len(mention) == len(names) > 1 or sum(map(is_part, names)) >= max(2, len(names) / 2):
        raise ValueError(f"holds the parts {listing(names)}; choose one with {flag('key')}")


def check_files_are_not_a_split(members: list[Member]) -> None:
    """Refuse files that are named alike, except that one is for training and another is not."""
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
