"""The one rule of a tree: its folders are classes and sets, and its files are their members.

A file with one image or vector joins the others in its folder. A file with many is a set itself.
"""

import re
from collections.abc import Container
from itertools import takewhile

from evosub.files.contents import VIEWS, check_not_a_split, is_part
from evosub.files.errors import listing, reading
from evosub.files.options import Options, flag
from evosub.files.trees import Member

COIL_NAME = r"^(obj\d+)__\d+\."

Groups = dict[tuple[str, str | None], list[Member]]  # each set's files, by its name and label


def find_places(members: list[Member], key: str | None, is_folder: bool) -> dict[Member, tuple]:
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


def group(
    places: dict[Member, tuple], wholes: Container[Member], root: str, options: Options
) -> Groups:
    """Gather the files of each set. Those in ``wholes`` are sets by themselves."""
    pattern, names = options.pattern, [member.parts[-1] for member in places]
    is_flat = len(set(places.values())) == 1 and len(places) > 1
    if not isinstance(pattern, str):  # a list, from `preprocessing`, holds patterns to try
        fitting = (p for p in pattern or () if is_flat and all(re.search(p, n) for n in names))
        pattern = next(fitting, None)
    if not pattern and is_flat and any(re.search(COIL_NAME, name) for name in names):
        pattern = COIL_NAME
    if not pattern:
        _check_depths(places, wholes)
    is_file_per_class = is_flat and _name_classes(list(places), wholes)
    groups: Groups = {}
    for member, place in places.items():
        label = place[0] if place else member.stem if is_file_per_class else None
        if pattern:
            label, set_name = _match(pattern, member)
            place = (*(() if is_flat else place), label, set_name)
        if member in wholes:
            place = (*places[member], member.parts[-1])
        groups.setdefault(("/".join(filter(None, place)) or root, label), []).append(member)
    return groups


def _name_classes(members: list[Member], wholes: Container[Member]) -> bool:
    """Tell walk.csv and run.csv, which name classes, from walk1.csv and walk2.csv."""
    if any(member.suffix in VIEWS or member not in wholes for member in members):
        return False
    return len({re.sub(r"[\W\d_]", "", member.stem) for member in members}) == len(members)


def _check_depths(places: dict[Member, tuple], wholes: Container[Member]) -> None:
    depths = {len(p): m.name for m, p in places.items() if m not in wholes}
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
