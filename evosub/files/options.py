"""The options of ``load_sets``, defined once for Python and the command line.

Only the standard library is imported here, so that ``evosub --help`` stays fast.
"""

import argparse
import math
import textwrap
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


def number(text: str) -> float:
    """Parse a finite number. ``float`` also takes nan and inf, which would switch a limit off."""
    if not math.isfinite(value := float(text)):
        raise argparse.ArgumentTypeError(f"give a finite number, not {text}")
    return value


def ratios(text: str) -> list[float] | None:
    """Parse ``1.5``, ``0.75,1.5`` or ``any``."""
    return None if text == "any" else [number(ratio) for ratio in text.split(",")]


def composed(text: str) -> str:
    """Join each accent to its letter, since macOS stores the two as separate characters."""
    return unicodedata.normalize("NFC", text)


def flag(name: str) -> str:
    """Name an option in a message, for Python and command-line users alike."""
    return f"{name} (--{name.replace('_', '-')})"


def _option(kind: str, text: str, more: str = "", default: Any = None, **argument: Any) -> Any:
    """Define an option.

    ``kind`` is its type in Python, ``text`` is its help on the command line, and ``more`` is what
    the reference adds to that. ``argument`` is passed on to argparse.
    """
    metadata = {"kind": kind, "text": text, "more": more, "argument": argument}
    return field(default=default, metadata=metadata)


def _switch(text: str, more: str = "") -> Any:
    return _option("bool", text, more, False, action="store_true")


_NAME_OR_LIST, _SHAPE = "str or list of str", "int or (int, int)"
_TRIED_FIRST = "A list gives names to try before the usual ones, and they may be absent."


@dataclass
class Options:
    """How to read a file or folder. An option that does not apply to its kind has no effect."""

    key: str | None = _option(
        "str", "variable, field, sheet, subfolder or file to read", metavar="NAME"
    )
    label_key: str | Sequence[str] = _option(
        _NAME_OR_LIST, "column, variable or field with the labels", _TRIED_FIRST, (), metavar="NAME"
    )
    label_file: str | None = _option(
        "str",
        "file with the labels: a table that names the files or sets, or a list in order",
        metavar="FILE",
    )
    set_key: str | Sequence[str] = _option(
        _NAME_OR_LIST,
        "column, variable or field that names each vector's set",
        "``label/set`` combines two columns, and ``block`` makes a set of each block of rows "
        f"between empty lines. {_TRIED_FIRST}",
        (),
        metavar="NAME",
    )
    groups: str | Sequence[str] = _option(
        _NAME_OR_LIST,
        "column, variable or field with each set's group, such as its subject, which no fold may "
        "split; or a regular expression that finds the group in a set's name",
        "A list only names columns that are not features, and they may be absent.",
        (),
        metavar="NAME_OR_REGEX",
    )
    unlabelled: bool = _switch("read no labels")
    query: bool = _switch("this is new data for a model, so never form sets by their labels")
    set_size: int | None = _option(
        "int",
        "cut every set into sets of this many vectors; 0 keeps them whole",
        "A rest of less than half this size joins the piece before it. Without ``groups``, the "
        "pieces of one set form a group.",
        type=int,
        metavar="N",
    )
    ignore: Sequence[str] = _option(
        _NAME_OR_LIST,
        "files, folders, sheets or columns to leave out; ``*`` is a wildcard",
        "A file or folder may be given by its name or by its path.",
        (),
        type=names,
        action="extend",
        metavar="A,B",
    )
    pattern: str | Sequence[str] | None = _option(
        _NAME_OR_LIST,
        "regular expression that finds the label in a file's name, as in ``(.+)_``",
        "If it contains a slash, it may match the file's path. A list gives patterns that are "
        "used only if they fit.",
        metavar="REGEX",
    )
    size: Any = _option(  # noqa: RUF009
        _SHAPE,
        "resize images to this height and width",
        "By default, the images keep their usual size if no side is over 128 pixels, and "
        "otherwise the longer side becomes 64.",
        type=shape,
        metavar="HxW",
    )
    aspect: Any = _option(  # noqa: RUF009
        "float or (float, float)",
        "range of width over height that images must be near, or ``any``",
        "In Python, None stands for any shape. A model remembers the range of its training images.",
        type=ratios,
        metavar="A,B",
    )
    channels: str | None = _option(
        '{"grey", "rgb", "auto"}',
        "auto keeps colour if there is any; the default is grey, but commands use auto for Auto",
        choices=CHANNELS,
    )
    colour: bool = _switch("put red, green and blue side by side, unless channels is given")
    background: int = _option(
        "int", "grey level behind transparent pixels", "", 128, type=int, metavar="0..255"
    )
    frame_step: int = _option(
        "int", "take one in this many frames of a video", "", 1, type=int, metavar="N"
    )
    image_shape: Any = _option(  # noqa: RUF009
        _SHAPE, "flat vectors are images of this height and width", type=shape, metavar="HxW"
    )
    axes: str | Mapping[str, str] | None = _option(
        "str or dict",
        "an array's axes, a letter each: Class, Set, Vector, Feature (may repeat), Height, Width, "
        "Rgb; for tables, sv if each row is a time series, or fsv if each file is also one "
        "channel",
        'A dictionary such as ``{"numpy": "sfv"}`` gives axes that are used only where they fit.',
        metavar="LETTERS",
    )
    n_features: int | None = _option(
        "int", "the length of a flat vector, which can settle the axes", type=int, metavar="N"
    )
    features: Sequence[str] = _option(
        _NAME_OR_LIST,
        "a table's feature columns, in order; ``*`` is a wildcard",
        "By default, every column without another role is a feature.",
        (),
        type=names,
        action="extend",
        metavar="A,B",
    )
    other_columns: Sequence[str] = _option(
        _NAME_OR_LIST,
        "columns beside the features that are known not to name the sets",
        "A model remembers here the columns that its training data had and did not use.",
        (),
        type=names,
        action="extend",
        metavar="A,B",
    )
    interpolate: bool = _switch(
        "fill in missing values along straight lines between their neighbours in the set",
        "A gap at the start or the end of a set takes the nearest value.",
    )
    decimal: str | None = _option(
        '{".", ","}',
        "a table's decimal mark, a point or a comma",
        "By default, it is found from the values.",
        metavar="MARK",
    )
    encoding: str | None = _option(
        "str", "encoding of a table, or of the names in a zip, that is not Unicode", metavar="NAME"
    )
    max_memory: float = _option(
        "float", "refuse data that needs more gigabytes than this", "", 8, type=number, metavar="GB"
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
        for name in ("ignore", "features", "other_columns"):
            if isinstance(value := getattr(self, name), str):
                setattr(self, name, names(value))
        self.groups = self.groups or ()
        self.key = self.key and composed(self.key)
        self.ignore = [composed(name) for name in self.ignore]
        if self.aspect is not None:
            ends = self.aspect if isinstance(self.aspect, list | tuple) else [self.aspect]
            if not ends or not all(_is_positive(end) and end < math.inf for end in ends):
                raise ValueError(f"{flag('aspect')} must be positive numbers, not {self.aspect!r}")
            self.aspect = [float(min(ends)), float(max(ends))]
        if not _is_positive(self.max_memory):
            raise ValueError(
                f"{flag('max_memory')} must be a positive number, not {self.max_memory!r}"
            )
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
        """Whether groups are read. A list, as a model remembers it, only names columns to skip."""
        return isinstance(self.groups, str)

    @property
    def n_planes(self) -> int:
        """The least number of colour channels that each image will have."""
        return 3 if self.colour or self.channels == "rgb" else 1

    @property
    def vector_length(self) -> int | None:
        """The length that these options expect of a flat vector, or None if they leave it open."""
        sides = self.image_shape or self.size
        return math.prod(sides) if sides else self.n_features

    def check_memory(self, n_bytes: float, cause: str = "") -> None:
        """Refuse data of this size if it is over the limit. ``cause`` starts the message."""
        if n_bytes > self.max_memory * 1e9:
            raise ValueError(
                f"{cause}the data needs {n_bytes / 1e9:.3g} GB or more, over the limit of "
                f"{self.max_memory:g} GB; read less of it or raise {flag('max_memory')}"
            )


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) > 0


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and float(value) > 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Give a command an argument for every option."""
    group = parser.add_argument_group("reading the data")
    for option in fields(Options):
        spelling = "--" + option.name.replace("_", "-")
        text = option.metadata["text"].replace("``", "'")
        text += f" (default: {option.default})" if option.default else ""
        group.add_argument(
            spelling, default=argparse.SUPPRESS, help=text, **option.metadata["argument"]
        )


def options_as_numpydoc() -> str:
    """Describe every option but ``key`` for the docstring of ``load_sets``."""
    lines = []
    for option in fields(Options)[1:]:
        kind, text, more = (option.metadata[name] for name in ("kind", "text", "more"))
        lines.append(f"{option.name} : {kind}, default={option.default!r}")
        description = f"{text[0].upper()}{text[1:]}. {more}"
        lines += textwrap.wrap(description, 92, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines)


def chosen(namespace: argparse.Namespace) -> dict[str, Any]:
    """Return the options that the user gave, as keywords for ``load_sets``."""
    return {f.name: getattr(namespace, f.name) for f in fields(Options) if f.name in namespace}
