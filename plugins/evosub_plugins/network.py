"""The feature map of a pretrained network. It needs the `network` extra."""

import hashlib
import inspect
import math
import re
import threading
from collections import OrderedDict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from evosub import as_planes
from evosub_plugins.image_maps import ImageMap
from evosub_plugins.network_files import Version, loaded, loading, pinned
from evosub_plugins.settings import check_counts

# Every batch is padded to this many images, so that an embedding never depends on the batch's size.
BATCH = 8
MAX_REMEMBERED = 50_000  # embeddings that are kept for later fits and predictions in this process
# The name that transformers gives to the weights of a class token that precedes the patches.
CLASS_TOKEN = re.compile(r"embeddings.*\.(cls_token|class_embedding)$")
# The steps of image processors that would change an image's size or shape.
RESHAPING = ("do_resize", "do_center_crop", "do_pad", "do_thumbnail", "do_align_long_axis")

_remembered: OrderedDict[tuple[Any, ...], NDArray] = OrderedDict()
_lock = threading.Lock()


@dataclass(eq=False)
class Network(ImageMap):
    """The feature map "network": each image's embedding by a pretrained vision model.

    It needs the ``network`` extra, and works with the models of Hugging Face's ``transformers``.
    Only safetensors weights are read, and no code that comes with a model is run. The pixels'
    values are prepared by the model's own image processor, and a model without one is refused.

    Parameters
    ----------
    name : str, default="facebook/dinov2-small"
        The model's name on the hub, or a folder that holds the model and its image processor, as
        their ``save_pretrained`` writes them.
    revision : str, default=None
        The commit on the hub, or a digest of the folder. `fit` records the present one.
    side : int, default=None
        Images are stretched to a square of this side. None means 112, or 224 if an image has a side
        of 168 pixels or more, but at most the size that the network was made for. A network that
        works only at its own size gets that size.
    processor : str, default=None
        The name of the model's file that describes its image processor, which `fit` sets.
    origin : ndarray, default=None
        The new origin, which `fit` sets.

    Examples
    --------
    >>> from evosub import AutoSubspaceClassifier
    >>> from evosub_plugins import Network
    >>> model = AutoSubspaceClassifier(features={"network": Network(side=224)})
    >>> model.features["network"].describe()  # the weights are fetched only by fit
    'embeddings by facebook/dinov2-small'
    """

    name: str = "facebook/dinov2-small"
    revision: str | None = None
    side: int | None = None
    processor: str | None = field(default=None, repr=False, kw_only=True)
    _verbose: bool = field(default=False, repr=False)

    def fit(self, sets: Sequence[NDArray]) -> Self:
        if self.side is not None:
            check_counts(self, "side")
        usual = 112 if max(as_planes(sets[0][:1]).shape[2:]) < 168 else 224
        version = pinned(str(self.name), self.revision)
        side = _working_side(version, self.side, usual)
        known = replace(self, **version._asdict(), side=side)
        known.vectors([image for values in sets for image in values])  # all under one progress bar
        return super(Network, known).fit(sets)

    def vectors(self, pictures: Sequence[NDArray] | NDArray) -> NDArray:
        from tqdm.auto import tqdm

        version = self._version()
        marks = [(version, self.side, _mark(picture)) for picture in pictures]
        with _lock:
            found = {mark: _remembered[mark] for mark in marks if mark in _remembered}
            new = [*{m: one for m, one in zip(marks, pictures) if m not in found}.items()]
            if new:
                loaded(version)
                hidden = False if self._verbose else None  # None shows it on a terminal only
                with tqdm(desc="Embedding", total=len(new), leave=False, disable=hidden) as bar:
                    for start in range(0, len(new), BATCH):
                        names, batch = zip(*new[start : start + BATCH])
                        found.update(zip(names, self.descriptors(as_planes(np.array(batch)))))
                        bar.update(len(batch))
                _remember(found)
        return np.array([found[mark] for mark in marks])

    def descriptors(self, planes: NDArray) -> NDArray:
        padded = planes[np.arange(max(BATCH, len(planes))) % len(planes)]
        return _embeddings(self._version(), self.side, padded)[: len(planes)]

    def describe(self) -> str:
        """Say in a few words what the features are, for `choices_`."""
        folder = Path(self.name)
        return f"embeddings by {folder.name if folder.is_absolute() else self.name}"

    def _version(self) -> Version:
        # A fitted map without a processor comes from a model file that was saved without one.
        if self.processor is None and self.origin is None:
            raise ValueError("this Network is not fitted; use the one that its fit returns")
        return Version(self.name, self.revision, self.processor)


@lru_cache(16)
def _working_side(version: Version, wanted: int | None, usual: int) -> int:
    """Return the side that is `wanted`, or else choose one. The network is tried at that side."""
    model, processor = loaded(version)
    own = _own_side(model.config, processor)
    sides = [wanted] if wanted else _default_sides(model.config, own, usual)
    with loading(version.name):
        for side in sides:
            try:
                _embeddings(version, side, np.ones((1, 3, side, side), np.float32))
            except Exception as error:  # each architecture fails in a way of its own
                failure = error
            else:
                return side
        advice = f"; it was made for side={own}" if own and own not in sides else ""
        raise ValueError(f"it fails on images of side {side} ({failure}){advice}") from failure


def _own_side(config: Any, processor: Any) -> int | None:
    """Return the shorter side of the images that a network was made for, if its files give it."""
    if size := getattr(config, "image_size", None):
        return int(np.min(size))
    size = processor.crop_size if processor.do_center_crop else processor.size
    return size and (size.shortest_edge or size.height)


def _default_sides(config: Any, own: int | None, usual: int) -> list[int]:
    """Return the sides to try, the preferred one first."""
    if isinstance(patch := getattr(config, "patch_size", None), int):
        usual = math.ceil(usual / patch) * patch  # a part of a patch would be cut off unseen
    if own is None:
        return [usual]
    # Windows of attention are laid out for one size. At another, they may be padded with no error.
    if own <= usual or getattr(config, "window_size", None):
        return [own]
    return [usual, own]


def _embeddings(version: Version, side: Any, planes: NDArray) -> NDArray:
    """Embed images of shape (n_images, n_channels, height, width), whose values are from 0 to 1."""
    model, processor = _model_for(version, side), loaded(version).processor
    import torch

    planes = planes[:, :3] if planes.shape[1] >= 3 else planes[:, :1]
    grey = getattr(model.config, "num_channels", 3) == 1
    prepare = _prepared if version.processor else _standardised
    pixels = prepare(planes, side, processor, grey)
    resizes = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
    keywords = {"interpolate_pos_encoding": True} if resizes else {}
    with torch.inference_mode():
        states = model(pixel_values=pixels, **keywords).last_hidden_state
    if states.ndim == 4:  # a convolutional network gives a map of features
        return states.mean((2, 3)).numpy()
    # A transformer gives tokens. Join its class token, if it has one, and the mean of the others.
    # Model files without a processor were fitted with the first token, whatever that stands for.
    has_class_token = any(CLASS_TOKEN.search(name) for name, _ in model.named_parameters())
    if has_class_token or not version.processor:
        return torch.cat([states[:, 0], states[:, 1:].mean(1)], 1).numpy()
    return states.mean(1).numpy()


@lru_cache(2)
def _model_for(version: Version, side: int) -> Any:
    """Return a copy of the network for images of this side, which shares the network's weights.

    Some networks adapt their layers to the images that they see, even if they then fail on them.
    """
    model = loaded(version).model
    return deepcopy(model, {id(weights): weights for weights in model.parameters()})


def _prepared(planes: NDArray, side: int, processor: Any, grey: bool) -> Any:
    """Stretch images with the processor's filter, and let the processor prepare their values."""
    if grey:
        planes = planes.mean(1, keepdims=True)
    resample = Image.Resampling.BILINEAR if processor.resample is None else processor.resample
    images = np.array(
        [[Image.fromarray(one).resize((side, side), resample) for one in image] for image in planes]
    )
    # A processor expects the range of a photo, and as many channels as it has means.
    channels = np.size(processor.image_mean) if grey else 3
    images = np.repeat(255 * images.clip(0, 1), channels // images.shape[1], axis=1)
    steps = (*RESHAPING, "do_convert_rgb")
    skipped = {step: False for step in steps if getattr(processor, step, False)}
    batch = processor([*images], input_data_format="channels_first", return_tensors="pt", **skipped)
    pixels = batch["pixel_values"].float()
    return pixels.mean(1, keepdim=True) if grey else pixels


def _standardised(planes: NDArray, side: int, statistics: Any, grey: bool) -> Any:
    """Prepare images as they were for a model file without a processor, to keep its scores."""
    import torch

    mean, deviation = statistics
    pixels = torch.from_numpy(planes)
    pixels = torch.nn.functional.interpolate(pixels, side, mode="bicubic", antialias=True)
    if grey:
        return (pixels.mean(1, keepdim=True) - mean.mean()) / deviation.mean()
    return (pixels - mean) / deviation


def _remember(embeddings: dict[tuple[Any, ...], NDArray]) -> None:
    """Put these embeddings in the cache, and drop the oldest others if it is too full."""
    for mark, embedding in embeddings.items():
        _remembered[mark] = embedding
        _remembered.move_to_end(mark)
    while len(_remembered) > max(MAX_REMEMBERED, len(embeddings)):
        _remembered.popitem(last=False)


def _mark(picture: NDArray) -> bytes:
    return hashlib.sha256(f"{picture.shape}{picture.dtype}".encode() + picture.tobytes()).digest()
