"""The options of ``load_sets``, defined once for Python and the command line.

Only the standard library is imported here, so that ``evosub --help`` stays fast.
"""

import argparse
import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

CHANNELS = ("grey", "rgb", "auto")


def shape(text: str) -> list[int]:
    """Parse ``64`` or ``48x64`` as [height, width]."""
    sides = [int(side) for side in text.lower().replace(",", "x").split("x")]
    return sides * 2 if len(sides) == 1 else sides


def names(text: str) -> list[str]:
    """Parse a list of names with commas between them."""
    return [name.strip() for name in text.split(",")]


def ratios(text: str) -> list[float] | None:
    """Parse ``1.5``, ``0.75,1.5`` or ``any``."""
    return None if text == "any" else [float(ratio) for ratio in text.split(",")]


def composed(text: str) -> str:
    """Give an accent one spelling, since macOS stores it apart from its letter."""
    return unicodedata.normalize("NFC", text)


def flag(name: str) -> str:
    """Name an option in a message, for Python and command-line users alike."""
    return f"{name} (--{name.replace('_', '-')})"


def _option(text: str, default: Any = None, **argument: Any) -> Any:
    return field(default=default, metadata={"help": text, **argument})


@dataclass
class Options:
    """How to read a file or folder. An option that does not apply to its kind has no effect."""

    key: str | None = _option("variable, field, sheet, subfolder or file to read", metavar="NAME")
    label_key: str | Sequence[str] = _option(
        "column, variable or field with the labels", (), metavar="NAME"
    )
    label_file: str | None = _option(
        "file with the labels: a table that names files, or a list in order", metavar="FILE"
    )
    set_key: str | Sequence[str] = _option(
        "column, variable or field that names each vector's set", (), metavar="NAME"
    )
    groups: str | Sequence[str] = _option(
        "column, variable or field with each set's group, such as its subject, which no fold may "
        "split; or a regular expression that finds the group in a set's name",
        (),
        metavar="NAME_OR_REGEX",
    )
    unlabelled: bool = _option("read no labels", False, action="store_true")
    query: bool = _option(
        "new data for a model: never form sets by label", False, action="store_true"
    )
    set_size: int | None = _option(
        "cut every set into sets of N vectors; 0 keeps them whole", type=int, metavar="N"
    )
    ignore: Sequence[str] = _option(
        "files, folders or columns to leave out; * is a wildcard",
        (),
        type=names,
        metavar="A,B",
    )
    pattern: str | Sequence[str] | None = _option(
        "regular expression that finds the label in a file name, as in '(.+)_'", metavar="REGEX"
    )
    size: Any = _option("resize images to this shape", type=shape, metavar="HxW")  # noqa: RUF009
    aspect: Any = _option(  # noqa: RUF009
        "range of width over height that images must be near, or 'any'", type=ratios, metavar="A,B"
    )
    channels: str | None = _option(
        "auto keeps colour if there is any (default: auto for the method auto, else grey)",
        choices=CHANNELS,
    )
    colour: bool = _option(
        "without --channels, put red, green and blue side by side", False, action="store_true"
    )
    background: int = _option(
        "grey level behind transparent pixels (default: 128)", 128, type=int, metavar="0..255"
    )
    frame_step: int = _option("take every Nth frame of a video", 1, type=int, metavar="N")
    image_shape: Any = _option(  # noqa: RUF009
        "flat vectors are images of this shape", type=shape, metavar="HxW"
    )
    axes: str | Mapping[str, str] | None = _option(
        "an array's axes, a letter each: Class, Set, Vector, Feature, Height, Width, Rgb",
        metavar="LETTERS",
    )
    n_features: int | None = _option("the length of a flat vector", type=int, metavar="N")
    features: Sequence[str] = _option(
        "a table's feature columns, in order; * is a wildcard", (), type=names, metavar="A,B"
    )
    decimal: str | None = _option("a table's decimal mark: '.' or ','", metavar="MARK")
    encoding: str | None = _option(
        "encoding of a table, or of the names in a zip, that is not Unicode", metavar="NAME"
    )
    max_memory: float = _option(
        "refuse data that needs more gigabytes (default: 8)", 8, type=float, metavar="GB"
    )

    def __post_init__(self) -> None:
        self.set_size = self.set_size or None
        for name in ("set_size", "frame_step", "n_features"):
            value = getattr(self, name)
            if value is not None and not _is_count(value):
                raise ValueError(f"{flag(name)} must be a positive whole number, not {value!r}")
        for name in ("size", "image_shape"):
            if (value := getattr(self, name)) is not None:
                sides = list(value) if isinstance(value, list | tuple) else [value, value]
                if len(sides) != 2 or not all(map(_is_count, sides)):
                    raise ValueError(f"{flag(name)} must be a height and a width, not {value!r}")
                setattr(self, name, [int(side) for side in sides])
        for name in ("ignore", "features"):
            if isinstance(value := getattr(self, name), str):
                setattr(self, name, names(value))
        self.groups = self.groups or ()
        self.key = self.key and composed(self.key)
        self.ignore = [composed(name) for name in self.ignore]
        if self.aspect is not None:
            ends = self.aspect if isinstance(self.aspect, list | tuple) else [self.aspect]
            if not ends or not all(isinstance(end, Real) and float(end) > 0 for end in ends):
                raise ValueError(f"{flag('aspect')} must be positive numbers, not {self.aspect!r}")
            self.aspect = [float(min(ends)), float(max(ends))]
        if self.channels not in (None, *CHANNELS):
            raise ValueError(f"{flag('channels')} must be grey, rgb or auto, not {self.channels!r}")
        self.colour = self.colour and self.channels is None
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"{flag('decimal')} must be '.' or ',', not {self.decimal!r}")
        if self.background not in range(256):
            raise ValueError(f"{flag('background')} must be 0 to 255, not {self.background!r}")

    @property
    def reads_colour(self) -> bool:
        """Whether an image's colour is decoded."""
        return self.colour or self.channels in ("rgb", "auto")

    @property
    def reads_groups(self) -> bool:
        """Whether groups are read. A list, from `preprocessing`, only names what is no feature."""
        return isinstance(self.groups, str)

    @property
    def n_planes(self) -> int:
        """How many planes each image is sure to have."""
        return 3 if self.colour or self.channels == "rgb" else 1

    @property
    def vector_length(self) -> int | None:
        """The length that these options expect of a flat vector, if they say."""
        sides = self.image_shape or self.size
        return math.prod(sides) if sides else self.n_features

    def check_memory(self, n_bytes: float) -> None:
        """Refuse data of this size if it is over the limit."""
        if n_bytes > self.max_memory * 1e9:
            raise ValueError(
                f"the data needs {n_bytes / 1e9:.3g} GB or more, over the limit of "
                f"{self.max_memory:g} GB; read less of it or raise {flag('max_memory')}"
            )


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) > 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Give a command an argument for every option."""
    group = parser.add_argument_group("reading the data")
    for option in fields(Options):
        spelling = "--" + option.name.replace("_", "-")
        group.add_argument(spelling, default=argparse.SUPPRESS, **option.metadata)


def chosen(namespace: argparse.Namespace) -> dict[str, Any]:
    """Return the options that the user gave, as keywords for ``load_sets``."""
    return {f.name: getattr(namespace, f.name) for f in fields(Options) if f.name in namespace}
