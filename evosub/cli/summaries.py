"""The lines in which `fit` and `info` describe data and models."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from evosub.files.errors import listing
from evosub.files.output import printable, voting_choices

MOST_LISTED, MOST_WRONG = 20, 5


def say(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line), flush=True)


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 set" and "2 classes"."""
    return f"{count} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def classes(labels: Any, most: int = MOST_LISTED) -> str:
    """Say how many sets each class has, for at most `most` classes."""
    counts = sorted(Counter(labels.tolist()).items())
    return "Sets per class: " + listing((f"{label} ({n})" for label, n in counts), most)


def inputs(shape: tuple[int, ...], preprocessing: dict[str, Any]) -> Iterator[str]:
    """What one vector is, and how files are turned into sets."""
    if size := preprocessing.get("size") or (len(shape) > 1 and shape):
        in_colour = preprocessing.get("colour") or preprocessing.get("channels") == "rgb"
        colour = "colour" if in_colour or len(size) > 2 else "grey"
        yield f"Images: {size[0]}x{size[1]} pixels (height x width), {colour}"
    elif columns := preprocessing.get("features"):
        yield f"Columns used: {listing(columns, MOST_LISTED)}"
    else:
        yield f"Vectors: {counted(preprocessing.get('n_features', shape[0]), 'feature')}"
    if preprocessing.get("frame_step", 1) > 1:
        yield f"Frames: one in {preprocessing['frame_step']}"
    if size := preprocessing.get("set_size"):
        yield f"Set size: {size}"


def choices(model: Any) -> Iterator[str]:
    """Describe the feature maps and rules that vote in an Auto model. Others give no lines."""
    if hasattr(model, "choices_"):
        yield "What evolved, with its share of the votes:"
        for share, words in voting_choices(model.choices_):
            first = f"{share:5.0%}  "
            yield from textwrap.wrap(
                printable(words), 97, initial_indent=first, subsequent_indent=" " * len(first)
            )


def validation(found: dict[str, Any] | None, in_full: bool = False) -> Iterator[str]:
    """Describe a model's `validation_`. With `in_full`, no class or wrong set is left out."""
    if found is None:
        yield "Held-out accuracy: not measured; `evosub predict` reports it for labelled new sets"
        return
    interval = f"95% interval {found['low']:.1%} to {found['high']:.1%}"
    if "measured" not in found:
        yield (
            f"Held-out accuracy: not known. At the fit, with {found['n_classes']} classes, an "
            f"older evosub gave {found['accuracy']:.1%}, which may be too high; fit anew"
        )
        return
    n_sets, n_groups, n_cut = found["n_sets"], found["n_groups"], found["n_cut"]
    on = f"{'parts of ' * (n_cut > 0)}{counted(n_sets, 'set')}"
    on += f" in {counted(n_groups, 'group')}" * (n_groups < n_sets)
    yield f"Held-out accuracy: {found['accuracy']:.1%} ({interval}, on {on})"
    if f"{found['measured']:.1%}" != f"{found['accuracy']:.1%}":
        yield f"  {found['measured']:.1%} were right; the model is trained on them too, so it gains"
    if n_cut:
        yield "  A second set of each class would show much better how it does on new ones"
    recalls = sorted(found["recall"].items(), key=lambda item: item[1])
    most = len(recalls) if in_full else MOST_LISTED
    yield "Recall, lowest first: " + listing((f"{k} {v:.0%}" for k, v in recalls), most)
    if untested := found["n_classes"] - len(recalls):
        yield f"Classes with no held-out set: {untested}"
    if found["confused"]:
        pairs = (f"{true} taken for {given} ({n})" for true, given, n in found["confused"])
        yield f"Most often confused: {listing(pairs)}"
        yield "Wrong when held out, so check their labels:"
        shown = found["wrong"][: None if in_full else MOST_WRONG]
        yield from (f"  {name}: {true} taken for {given}" for name, true, given in shown)
        if n_more := len(found["wrong"]) - len(shown):
            yield f"  and {n_more} more, which `evosub info` lists"


def rejection(classifier: Any) -> Iterator[str]:
    if (share := getattr(classifier, "false_rejection", None)) is not None:
        yield f"Rejects: unfamiliar sets, and with them about {100 * share:g}% of the known ones"
    if classifier.threshold is not None:
        yield f"Rejects: scores below {classifier.threshold:g}"
