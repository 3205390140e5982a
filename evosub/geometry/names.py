"""Reading the names of columns and files."""

import re


def words(name: str) -> str:
    """Spell a name as its words and numbers, so that ``frameNo 2`` is ``frame_no_2``."""
    return "_".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W_]", name)).lower()
