"""Finding and loading a pretrained network. Only JSON and safetensors files are ever opened."""

import hashlib
import inspect
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

CONFIG, WEIGHTS, INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"
# An image processor is saved in a file of its own, or nested in that of a larger processor.
PLAIN, NESTED = "preprocessor_config.json", "processor_config.json"
UNUSED = ("pooler.", "mask_token", "num_batches_tracked")  # weights that no embedding depends on
# Model files without a `processor` were fitted with these, unless the network's PLAIN has others.
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


class Version(NamedTuple):
    """Exactly one version of a network, and the name of the file that holds its preprocessing.

    A folder has its full path as the name, and a hash of its files as the revision. A network on
    the Hugging Face hub has its name there, and a commit.
    """

    name: str
    revision: str | None
    processor: str | None


class Loaded(NamedTuple):
    """A model and its image processor, or a mean and a deviation if the version names none."""

    model: Any
    processor: Any


def pinned(name: str, revision: str | None) -> Version:
    """Return this revision of a network, or its present one."""
    folder = Path(name).expanduser()
    with loading(name):
        if folder.is_dir():
            processor = _processor_file(folder)
            return Version(str(folder.resolve()), revision or _digest(folder, processor), processor)
        if folder.exists() or folder.is_absolute() or name.startswith("."):
            raise ValueError("it is no folder")
        return _pinned_on_hub(name, revision)


@lru_cache(2)
def loaded(version: Version) -> Loaded:
    """Load a version that `pinned` returned."""
    with loading(version.name):
        import torch

        if version.processor not in (PLAIN, NESTED, None):
            raise ValueError(f"its processor must be {PLAIN} or {NESTED}")
        if not (folder := Path(version.name)).is_absolute():
            folder = _downloaded(version)
        elif not folder.is_dir() or _digest(folder, version.processor) != version.revision:
            raise ValueError("it is missing or has changed; restore it, or fit again")
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers stay as they were
            model = _model(folder)
        if version.processor is not None:
            return Loaded(model, _processor(folder, version.processor))
        pixels = IMAGENET | (_read(folder / PLAIN) if (folder / PLAIN).exists() else {})
        return Loaded(model, [torch.tensor(pixels[key]).reshape(-1, 1, 1) for key in IMAGENET])


def _architecture(folder: Path) -> tuple[Any, Any]:
    """Return the network's class, which must come with ``transformers``, and its configuration."""
    from transformers import CONFIG_MAPPING, MODEL_MAPPING

    settings = _read(folder / CONFIG)
    kind = str(settings.get("model_type"))
    if kind not in CONFIG_MAPPING or CONFIG_MAPPING[kind] not in MODEL_MAPPING:
        raise ValueError(f"transformers has no model of type {kind!r}, and no other code is run")
    if "backbone" in settings or kind.startswith("timm"):
        raise ValueError("it is built on another library or model; choose a plain image encoder")
    if "mask_ratio" in settings:  # a masked autoencoder would hide patches at random
        settings["mask_ratio"] = 0.0
    config = CONFIG_MAPPING[kind].from_dict(settings)
    cls: Any = MODEL_MAPPING[type(config)]
    if "pixel_values" not in inspect.signature(cls.forward).parameters:
        raise ValueError("it takes no images")
    return cls, config


def _model(folder: Path) -> Any:
    """Build the network, or its part for images if it also reads text.

    ``transformers`` is given only the settings and the weights, and not the folder, so that it
    cannot load code from there.
    """
    from safetensors.torch import load_file

    cls, config = _architecture(folder)
    if not (files := _weight_files(folder)):
        raise ValueError(
            f"it has neither {WEIGHTS} nor {INDEX}; "
            "pickled weights could run code, so none are read"
        )
    weights = {key: value for file in files for key, value in load_file(file).items()}
    model, report = cls.from_pretrained(
        None, config=config, state_dict=weights, output_loading_info=True
    )
    if missing := [key for key in report["missing_keys"] if not any(s in key for s in UNUSED)]:
        raise ValueError(f"its weights lack {min(missing)}")
    return getattr(model, "vision_model", model).float().eval()


def _processor_file(folder: Path) -> str:
    """Name the file with a network's preprocessing. As in ``transformers``, NESTED comes first."""
    if (folder / NESTED).exists() and "image_processor" in _read(folder / NESTED):
        return NESTED
    if (folder / PLAIN).exists():
        return PLAIN
    _architecture(folder)  # If this is no image encoder at all, that is the better thing to say.
    raise ValueError(
        f"it does not say how to prepare images, as it has no {PLAIN} and no image processor in "
        f"{NESTED}; save its image processor beside it, with the processor's save_pretrained"
    )


def _processor(folder: Path, file: str) -> Any:
    """Build the network's image processor from its settings alone, as `_model` does the network.

    It is always the library's variant for Pillow, so that an embedding does not depend on whether
    torchvision is installed.
    """
    import transformers
    from transformers.image_processing_backends import PilBackend
    from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES

    settings = _read(folder / file)
    if file == NESTED:
        settings = settings["image_processor"]
    # Older files call it a feature extractor, and the oldest leave it to the type of the model.
    usual = IMAGE_PROCESSOR_MAPPING_NAMES.get(_read(folder / CONFIG)["model_type"], {})
    names = [settings.pop(key, None) for key in ("image_processor_type", "feature_extractor_type")]
    name = next(filter(None, [*names, *usual.values()]), None)
    if name is None:
        raise ValueError(f"its {file} does not name an image_processor_type")
    name = re.sub("(Fast|Pil)$", "", name).replace("FeatureExtractor", "ImageProcessor")
    known = {one for kinds in IMAGE_PROCESSOR_MAPPING_NAMES.values() for one in kinds.values()}
    if f"{name}Pil" in known:
        return getattr(transformers, f"{name}Pil").from_dict(settings)
    if name not in known:
        raise ValueError(f"transformers has no image processor {name!r}, and no other code is run")
    # This one exists only for torchvision. The base class can stand in for it, if the file spells
    # out the common steps and asks for no others.
    steps = {key for key, value in settings.items() if key.startswith("do_") and value is not None}
    common = PilBackend.valid_kwargs.__annotations__.keys()
    if not {"do_rescale", "do_normalize"} <= steps <= common:
        raise ValueError(f"transformers has no variant of its image processor {name} for Pillow")
    return PilBackend.from_dict(settings)


def _read(path: Path) -> dict[str, Any]:
    """Read a JSON file, and drop the settings that could make the library fetch or run code."""
    endings = ("auto_map", "_implementation", "quantization_config", "transformers_weights")

    def harmless(settings: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in settings.items() if not (k.startswith("_") or k.endswith(endings))}

    return json.loads(path.read_bytes(), object_hook=harmless)


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Check for the extra, keep the libraries quiet, and turn their errors into one line."""
    try:
        import_module("torch")
        logging = import_module("transformers.utils.logging")
    except ImportError:
        raise ImportError(f"the network {name} needs evosub's network extra; install it") from None
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:
        reason = " ".join(str(error).split())
        raise ValueError(f"cannot load the network {name}: {reason}") from error
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


@lru_cache(16)
def _pinned_on_hub(name: str, revision: str | None) -> Version:
    """Find the commit and the preprocessing of a network, without downloading its weights."""
    from huggingface_hub import hf_hub_download

    # The hub's cache keeps the files in a folder that is named after their commit.
    folder = Path(hf_hub_download(name, CONFIG, revision=revision)).parent
    _fetch_any(name, folder, [NESTED, PLAIN])
    return Version(name, folder.name, _processor_file(folder))


def _downloaded(version: Version) -> Path:
    """Download the files of a network that are not in the hub's cache, and return their folder."""
    from huggingface_hub import hf_hub_download

    name = version.name
    folder = Path(hf_hub_download(name, CONFIG, revision=version.revision)).parent
    if version.processor is None:
        _fetch_any(name, folder, [PLAIN])
    else:
        hf_hub_download(name, version.processor, revision=folder.name)
    if not (folder / WEIGHTS).exists() and not (folder / INDEX).exists():
        _fetch_any(name, folder, [WEIGHTS, INDEX])
    if not (folder / WEIGHTS).exists() and (folder / INDEX).exists():
        for shard in _shards(folder):
            hf_hub_download(name, shard, revision=folder.name)
    return folder


def _fetch_any(name: str, folder: Path, files: list[str]) -> None:
    """Download those of these files that exist. Without the hub, one in the cache is enough."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    for file in files:
        try:
            hf_hub_download(name, file, revision=folder.name)
        except LocalEntryNotFoundError:  # the hub is out of reach, so the file may well exist
            if not any((folder / other).exists() for other in files):
                raise
        except EntryNotFoundError:
            continue


def _shards(folder: Path) -> list[str]:
    """Return the names of the files that the index spreads the weights over."""
    names = sorted({*json.loads((folder / INDEX).read_bytes())["weight_map"].values()})
    for name in names:
        if Path(name).name != name or not name.endswith(".safetensors"):
            raise ValueError(f"its {INDEX} names {name!r}, which is no safetensors file beside it")
    return names


def _weight_files(folder: Path) -> list[Path]:
    if (folder / WEIGHTS).exists():
        return [folder / WEIGHTS]
    if not (folder / INDEX).exists():
        return sorted(folder.glob("model-*-of-*.safetensors"))
    files = [folder / name for name in _shards(folder)]
    if missing := [file.name for file in files if not file.exists()]:
        raise ValueError(f"it lacks {missing[0]}, which its {INDEX} names")
    return files


def _digest(folder: Path, processor: str | None) -> str:
    total = hashlib.sha256()
    for path in [folder / CONFIG, *folder.glob(processor or PLAIN), *_weight_files(folder)]:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{total.hexdigest()[:32]}"
