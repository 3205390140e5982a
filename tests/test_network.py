import hashlib
import json
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal

from evosub import AutoSubspaceClassifier, load_model, save_model
from evosub.cli import main
from evosub.model import plugin_records
from evosub.testing import check_features
from evosub_plugins import network, network_files
from evosub_plugins.network import Network

rng = np.random.default_rng(0)
Y = np.arange(8) % 2
X = np.uint8(rng.integers(0, 160, (2, 12, 16, 3))[Y, None] + rng.integers(0, 90, (8, 3, 12, 16, 3)))
QUICK = {"max_evaluations": 24, "random_state": 0}
PLAIN, NESTED = "preprocessor_config.json", "processor_config.json"
INDEX, COMMIT = "model.safetensors.index.json", "c0ffee" + "0" * 34

LAYER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VIT = LAYER | {"intermediate_size": 16, "image_size": 32, "patch_size": 8}
TOWERS = {"vision_config": VIT, "text_config": LAYER | {"intermediate_size": 16}}
STAGES = {"hidden_sizes": [8, 16], "depths": [1, 1]}
SWIN = {"embed_dim": 4, "depths": [2] * 4, "num_heads": [1] * 4}
PVT = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "num_attention_heads": [1] * 4}
LEVIT = {"hidden_sizes": [16] * 3, "depths": [1] * 3, "num_attention_heads": [1] * 3}
MOBILE = {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7, "image_size": 64}
EFFICIENT = {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128}
# For each kind of network: its class, its settings, the class of its image processor, the side that
# it gets for small images, and whether it has a class token.
KINDS = {
    "dinov2": ("Dinov2Model", LAYER | {"image_size": 28, "patch_size": 7}, "Bit", 28, True),
    "vit": ("ViTForImageClassification", VIT, "ViT", 32, True),
    "resnet": ("ResNetModel", STAGES | {"embedding_size": 8}, "ConvNext", 112, False),
    "convnext": ("ConvNextModel", STAGES | {"num_stages": 2}, "ConvNext", 112, False),
    "clip": ("CLIPModel", TOWERS, "CLIP", 32, True),
    "clip-tower": ("CLIPVisionModelWithProjection", VIT, "CLIP", 32, True),
    "siglip": ("SiglipModel", TOWERS, "Siglip", 32, False),
    "siglip-tower": ("SiglipVisionModel", VIT, "Siglip", 32, False),
    "aimv2": ("Aimv2VisionModel", VIT, "CLIP", 32, False),
    "swin": ("SwinForImageClassification", SWIN, "ViT", 224, False),
    "swinv2": ("Swinv2Model", SWIN | {"image_size": 256, "window_size": 8}, "ViT", 256, False),
    "donut": ("DonutSwinModel", SWIN, "Donut", 224, False),
    "levit": ("LevitModel", LEVIT, "Levit", 224, False),
    "pvt": ("PvtModel", PVT, "Pvt", 224, True),
    "mobilevit": ("MobileViTModel", MOBILE, "MobileViT", 64, False),
    "efficientnet": ("EfficientNetModel", EFFICIENT, "EfficientNet", 112, False),
}


def forget():
    network._remembered.clear()
    network._working_side.cache_clear()
    network._model_for.cache_clear()
    network_files.loaded.cache_clear()
    network_files._pinned_on_hub.cache_clear()


@pytest.fixture(autouse=True)
def afresh(monkeypatch):
    """Nothing is remembered from another test, and no host is looked up."""
    forget()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **_: pytest.fail(f"looked up {args}"))


@pytest.fixture
def make(tmp_path):
    """Saves a tiny network of random weights with its image processor, and returns the folder."""
    torch = pytest.importorskip("torch", reason="needs the network extra")
    library = pytest.importorskip("transformers", reason="needs the network extra")

    def saved(kind, shard_size="1GB", **more):
        name, settings, processor, side, _ = KINDS[kind]
        cls, folder = getattr(library, name), tmp_path / kind
        torch.manual_seed(0)
        model = cls(cls.config_class(**settings | more))
        # Batch normalisation needs statistics, or else the pixels' effect fades to nothing.
        if norms := [one for one in model.modules() if hasattr(one, "running_mean")]:
            for norm in norms:
                norm.momentum = 1.0
                torch.nn.init.ones_(norm.weight)
            model.train()(torch.randn(4, 3, side, side))
        model.save_pretrained(folder, max_shard_size=shard_size)
        getattr(library, f"{processor}ImageProcessorPil")().save_pretrained(folder)
        return folder

    return saved


@pytest.fixture
def net(make):
    return make("dinov2")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for the hub. It serves `hub.folder` into a cache, unless it is `offline`."""
    library = pytest.importorskip("huggingface_hub", reason="needs the network extra")
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    hub = SimpleNamespace(folder=None, cache=tmp_path / COMMIT, offline=False, asked=[])
    hub.cache.mkdir()

    def download(name, file, revision):
        hub.asked.append((name, revision))
        if not (hub.cache / file).exists():
            if hub.offline:
                raise LocalEntryNotFoundError("the hub is out of reach")
            if not (hub.folder / file).exists():
                raise EntryNotFoundError(file)
            shutil.copy(hub.folder / file, hub.cache)
        return hub.cache / file

    monkeypatch.setattr(library, "hf_hub_download", download)
    return hub


def configure(net, file="config.json", /, **settings):
    path = net / file
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def nest(net, **settings):
    """Write the image processor as the processor of a model of images and text does."""
    inner = json.loads((net / PLAIN).read_text()) | settings
    (net / NESTED).write_text(json.dumps({"image_processor": inner}))


def photos(height, width=None):
    """Random photos that reach white, so that evosub leaves their brightness as it is."""
    pictures = np.random.default_rng(1).integers(0, 256, (2, height, width or height, 3))
    pictures[:, 0, 0] = 255
    return np.uint8(pictures * [1, 0.7, 0.3])


def embedded(name, pictures, **settings):
    return Network(str(name), **settings).fit([pictures]).vectors(pictures)


def by_the_library(net, pictures, class_token=True, **steps):
    """The embeddings by the image processor and the model that transformers loads by itself."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(net, backend="pil")
    pixels = processor([*pictures], return_tensors="pt", **steps)["pixel_values"].float()
    model = AutoModel.from_pretrained(net)
    with torch.no_grad():
        states = getattr(model, "vision_model", model)(pixels).last_hidden_state.numpy()
    if states.ndim == 4:
        return states.mean((2, 3))
    return np.c_[states[:, 0], states[:, 1:].mean(1)] if class_token else states.mean(1)


def assert_same(actual, expected, tolerance=1e-4):
    assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max(), equal_nan=False)


@pytest.mark.parametrize("kind", KINDS)
def test_embeddings_are_the_networks_own(make, kind, capfd):
    net, (*_, side, class_token) = make(kind), KINDS[kind]
    capfd.readouterr()
    fitted, pictures = Network(str(net)).fit(X[:1]), photos(side)
    actual = fitted.vectors(pictures)
    assert capfd.readouterr() == ("", "")
    assert fitted.side == side
    whole = {"do_resize": False, "do_center_crop": False, "do_pad": False}
    assert_same(actual, by_the_library(net, pictures, class_token, **whole))


@pytest.mark.parametrize(
    "settings",
    [
        {"image_mean": [0.1, 0.2, 0.7], "image_std": [0.9, 0.3, 0.2]},
        {"image_mean": 0.2, "image_std": 0.7},
        {"do_normalize": False},
        {"do_rescale": False},
        {"rescale_factor": 1 / 64},
        {"image_processor_type": "EfficientNetImageProcessor", "rescale_offset": True},
        {"image_processor_type": "EfficientNetImageProcessor", "include_top": False},
        {"image_processor_type": "MobileViTImageProcessor", "do_center_crop": False},
        {"image_processor_type": "ViTImageProcessorFast"},
        {"image_processor_type": None, "feature_extractor_type": "EfficientNetFeatureExtractor"},
        {"image_processor_type": None},
    ],
    ids=str,
)
def test_the_processors_settings_are_obeyed(make, settings):
    net = make("vit")
    configure(net, PLAIN, size={"height": 32, "width": 32}, **settings)
    assert_same(embedded(net, photos(32)), by_the_library(net, photos(32)))


@pytest.mark.parametrize("resample", range(4))
def test_images_are_stretched_with_the_processors_filter(make, resample):
    net, pictures = make("vit"), photos(20, 24)
    pictures[:, :, ::3], pictures[:, :, 1::3] = 255, 0  # Some filters overshoot at such edges.
    configure(net, PLAIN, size={"height": 32, "width": 32}, resample=resample)
    # The library rounds the stretched image to whole numbers.
    assert_same(embedded(net, pictures), by_the_library(net, pictures), 0.01)


@pytest.mark.parametrize("keep_plain", [False, True])
def test_a_nested_processor_comes_first_and_is_pinned(make, keep_plain):
    net = make("vit")
    nest(net, size=32, image_mean=[0.1, 0.2, 0.9])
    if not keep_plain:
        (net / PLAIN).unlink()
    fitted = Network(str(net)).fit(X)
    assert_same(fitted.vectors(photos(32)), by_the_library(net, photos(32)))
    configure(net, NESTED, image_processor={})
    forget()
    with pytest.raises(ValueError, match="missing or has changed"):
        fitted.vectors(X[0])


def test_a_processor_file_without_an_image_processor_is_passed_over(net):
    expected = embedded(net, X[0])
    (net / NESTED).write_text('{"processor_class": "CLIPProcessor"}')
    assert_array_equal(embedded(net, X[0]), expected)
    (net / PLAIN).unlink()
    with pytest.raises(ValueError, match="does not say how to prepare images"):
        embedded(net, X[0])


def test_a_processor_that_needs_torchvision_works_if_its_file_says_all(net):
    expected = embedded(net, X[0])
    configure(net, PLAIN, image_processor_type="DINOv3ViTImageProcessorFast")
    assert_array_equal(embedded(net, X[0]), expected)
    for unclear in {"do_rescale": None}, {"do_rescale": True, "do_invert": True}:
        configure(net, PLAIN, **unclear)
        with pytest.raises(ValueError, match="no variant of its image processor DINOv3"):
            embedded(net, X[0])


@pytest.mark.parametrize("n_means", [1, 3])
def test_a_network_for_grey_images_works(make, n_means):
    net, pictures = make("vit", num_channels=1), photos(32)[..., :1]
    configure(net, PLAIN, size=32, image_mean=[0.2], image_std=[0.4])
    expected = by_the_library(net, pictures)
    configure(net, PLAIN, image_mean=[0.2] * n_means, image_std=[0.4] * n_means)
    assert_same(embedded(net, pictures.repeat(3, axis=3)), expected)


@pytest.mark.parametrize(
    ("kind", "settings", "size", "side"),
    [
        ("dinov2", {"image_size": 518, "patch_size": 14}, 167, 112),
        ("dinov2", {"image_size": 518, "patch_size": 14}, 168, 224),
        ("vit", {"image_size": 224, "patch_size": 16}, 12, 112),
        ("clip-tower", {"image_size": 224, "patch_size": 32}, 12, 128),
    ],
)
def test_the_side_is_small_if_the_network_allows_it(make, kind, settings, size, side):
    assert Network(str(make(kind, **settings))).fit([photos(size)]).side == side


@pytest.mark.parametrize(("crops", "side"), [(True, 40), (False, 48)])
def test_the_processor_gives_the_side_if_the_network_does_not(make, crops, side):
    net = make("resnet")
    configure(net, PLAIN, size={"shortest_edge": 48}, crop_size=40, do_center_crop=crops)
    assert Network(str(net)).fit(X).side == side


def test_a_side_that_fails_is_refused_and_leaves_no_trace(make):
    net = make("swin")
    with pytest.raises(ValueError, match=r"^[^\n]*fails on images of side 112 .*for side=224$"):
        Network(str(net), side=112).fit(X)
    assert_same(embedded(net, photos(224)), by_the_library(net, photos(224), class_token=False))


def test_shards_are_read_as_their_index_says(make):
    net = make("vit")
    expected = embedded(net, X[0])
    shutil.rmtree(net)
    make("vit", shard_size="8KB")
    assert_array_equal(embedded(net, X[0]), expected)
    for path in [*net.glob("model-*")]:
        path.rename(net / path.name.replace("model-", "part-"))
    (net / INDEX).write_text((net / INDEX).read_text().replace("model-", "part-"))
    assert_array_equal(embedded(net, X[0]), expected)
    min(net.glob("part-*")).unlink()
    with pytest.raises(ValueError, match="it lacks part-00001"):
        embedded(net, X[0])


@pytest.mark.parametrize("shard", ["../model.safetensors", "pytorch_model.bin"])
def test_an_index_may_name_only_safetensors_beside_it(make, shard):
    net = make("vit", shard_size="8KB")
    configure(net, INDEX, weight_map={"weight": shard})
    with pytest.raises(ValueError, match="no safetensors file beside it"):
        embedded(net, X[0])


@pytest.mark.parametrize("shard_size", ["1GB", "8KB"])
@pytest.mark.parametrize("nested", [False, True])
def test_the_hub_gives_what_a_folder_gives_and_is_needed_once(make, hub, shard_size, nested):
    hub.folder = make("vit", shard_size)
    if nested:
        nest(hub.folder, image_mean=[0.1, 0.2, 0.9])
        (hub.folder / PLAIN).unlink()
    expected = embedded(hub.folder, X[0])
    for hub.offline in False, True:
        forget()
        assert_array_equal(embedded("maker/net", X[0]), expected)


def test_a_hub_out_of_reach_is_not_taken_for_a_missing_file(net, hub):
    shutil.copy(net / "config.json", hub.cache)
    hub.offline = True
    with pytest.raises(ValueError, match="out of reach"):
        embedded("maker/net", X[0])


@pytest.mark.parametrize("kind", ["dinov2", "vit", "resnet"])
def test_the_batch_changes_no_digit_and_grey_works(make, kind):
    fitted = Network(str(make(kind))).fit(X)
    together = fitted.transform(X)
    network._remembered.clear()
    assert_array_equal(fitted.transform([X[5, 1:2]])[0], together[5][1:2])
    assert_allclose(fitted.vectors(X[0, ..., 0]), fitted.vectors(X[0][..., [0, 0, 0]]), atol=1e-5)


@pytest.mark.parametrize("has_plain", [False, True])
@pytest.mark.parametrize("kind", ["vit", "siglip-tower"])
def test_a_model_file_without_a_processor_keeps_its_embeddings(make, kind, has_plain):
    import torch
    from transformers import AutoModel

    net, pictures = make(kind), photos(20)
    nest(net)
    record = plugin_records.plugin_record("features", Network(str(net)).fit([pictures]))
    if not has_plain:
        (net / PLAIN).unlink()
    files = [net / "config.json", *net.glob(PLAIN), net / "model.safetensors"]
    digests = b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)
    del record["fields"]["processor"]
    record["fields"]["revision"] = f"sha256:{hashlib.sha256(digests).hexdigest()[:32]}"

    mean, deviation = (0.5, 0.5) if has_plain else ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    pixels = torch.tensor((pictures / 255 - mean) / deviation).float().permute(0, 3, 1, 2)
    pixels = torch.nn.functional.interpolate(pixels, 32, mode="bicubic", antialias=True)
    states = AutoModel.from_pretrained(net)(pixels)[0].detach().numpy()
    stored = plugin_records.read_plugin("features", record)
    assert_same(stored.vectors(pictures), np.c_[states[:, 0], states[:, 1:].mean(1)])


def test_nothing_is_guessed_for_a_map_that_fit_did_not_make(net):
    with pytest.raises(ValueError, match="not fitted"):
        Network(str(net), side=28).vectors(X[0])
    with pytest.raises(ValueError, match="its processor must be"):
        replace(Network(str(net)).fit(X), processor="config.json").vectors(X[0])


def test_it_keeps_the_contract_of_a_feature_map(net):
    check_features(Network(str(net)), X, Y)


def test_each_distinct_image_is_embedded_once_under_one_bar(net, monkeypatch, capfd):
    counts, descriptors = [], Network.descriptors
    monkeypatch.setattr(
        Network, "descriptors", lambda *args: counts.append(len(args[1])) or descriptors(*args)
    )
    monkeypatch.setattr(network, "MAX_REMEMBERED", 5)
    sets = [one[[0, 1, 2, 0]] for one in X]
    AutoSubspaceClassifier(network=net, verbose=True, **QUICK).fit(sets, Y).predict(sets)
    assert sum(counts) == 24
    assert capfd.readouterr().err.count(" 0/24 [00:00<?") == 1
    assert network_files.loaded.cache_info().misses == 1


def test_a_model_file_pins_the_network(net, tmp_path):
    model = AutoSubspaceClassifier(features={}, network=net, **QUICK).fit(X, Y)
    expected = model.predict_proba(X)
    save_model(model, tmp_path / "model")
    network._remembered.clear()
    loaded = load_model(tmp_path / "model")
    stored = loaded.model_.members[0].gallery.features
    assert stored.name == str(net) and stored.revision.startswith("sha256:")
    assert_array_equal(loaded.predict_proba(X), expected)
    configure(net, layer_norm_eps=0.1)
    network_files.loaded.cache_clear()
    with pytest.raises(ValueError, match="missing or has changed"):
        loaded.predict(X // 2)


def test_a_hub_name_is_pinned_to_its_commit_and_loaded_once(make, hub, tmp_path, monkeypatch):
    hub.folder = make("dinov2")
    fitted = Network("maker/net").fit(X)
    assert (fitted.name, fitted.revision) == ("maker/net", COMMIT)
    assert hub.asked[0] == ("maker/net", None) and set(hub.asked[1:]) == {("maker/net", COMMIT)}
    assert network_files.loaded.cache_info().misses == 1
    # A folder that happens to have the same name does not take its place later.
    expected = fitted.vectors(X[0])
    shutil.copytree(make("resnet"), tmp_path / "maker/net")
    monkeypatch.chdir(tmp_path)
    forget()
    assert_array_equal(fitted.vectors(X[0]), expected)


def test_code_that_a_config_names_is_not_run(net, tmp_path):
    expected = Network(str(net)).fit(X).vectors(X[0])
    (net / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    kernels = dict.fromkeys(["attn_implementation", "_attn_implementation_internal"], "no/kernel")
    configure(net, auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"}, **kernels)
    assert_array_equal(Network(str(net)).fit(X).vectors(X[0]), expected)
    configure(net, PLAIN, auto_map={"AutoImageProcessor": "own.Processor"})
    assert_array_equal(Network(str(net)).fit(X).vectors(X[0]), expected)
    configure(net, PLAIN, image_processor_type="Processor")
    with pytest.raises(ValueError, match="no image processor 'Processor', and no other code"):
        Network(str(net)).fit(X)
    configure(net, model_type="own")
    with pytest.raises(ValueError, match="no model of type 'own', and no other code is run"):
        Network(str(net)).fit(X)
    assert not (tmp_path / "ran").exists()


def test_pickled_weights_are_not_read(net, tmp_path):
    import torch

    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (net / "model.safetensors").unlink()
    for name in "pytorch_model.bin", "adapter_model.bin":
        torch.save({"weight": Touch()}, net / name)
    configure(net, transformers_weights="adapter_model.bin")
    with pytest.raises(ValueError, match="pickled weights"):
        Network(str(net)).fit(X)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda net: configure(net, num_hidden_layers=2), "its weights lack"),
        (lambda net: configure(net, model_type="bert"), "takes no images"),
        (lambda net: (net / "model.safetensors").write_bytes(b"cut"), "header"),
        (lambda net: (net / "config.json").unlink(), "config.json"),
        (lambda net: (net / PLAIN).unlink(), "save its image processor beside it"),
        (lambda net: (net / PLAIN).write_text("{"), "Expecting"),
        (lambda net: configure(net, PLAIN, image_mean=[0, 0]), "mean must have 3 elements"),
        (shutil.rmtree, "no folder"),
    ],
)
def test_a_bad_network_is_refused_in_one_line(net, spoil, message):
    spoil(net)
    with pytest.raises(ValueError, match=f"^cannot load the network [^\n]*{message}[^\n]*$"):
        Network(str(net)).fit(X)


def test_workers_change_nothing(net):
    def fit(n_jobs):
        return AutoSubspaceClassifier(network=net, n_jobs=n_jobs, **QUICK).fit(X, Y)

    expected = fit(1).predict_proba(X // 2)
    with parallel_config(backend="loky"):
        assert_array_equal(fit(2).predict_proba(X // 2), expected)


@pytest.fixture
def file(tmp_path):
    np.savez(tmp_path / "sets.npz", X=X, y=Y)
    return str(tmp_path / "sets.npz")


def test_the_commands_pass_it_to_auto(net, file, tmp_path):
    options = ["--network", str(net), "--max-evaluations", "24", "--n-jobs", "1"]
    assert main(["fit", file, "--model", str(tmp_path / "m"), *options]) == 0
    assert "network" in {row["features"] for row in load_model(tmp_path / "m").choices_}
    network._remembered.clear()
    compare = ["compare", file, "--method", "gds,evolved,auto", "--folds", "2", "--repeats", "1"]
    assert main([*compare, *options]) == 0
    assert len(network._remembered) == 24


@pytest.mark.parametrize("method", ["evolved", "paper", "gds"])
def test_other_methods_refuse_it(file, tmp_path, method, capsys):
    for command in ["fit", file, "--model", str(tmp_path / "m")], ["compare", file]:
        assert main([*command, "--method", method, "--network", str(tmp_path)]) == 1
        assert "--network applies only to auto" in capsys.readouterr().err


@pytest.mark.parametrize("package", ["torch", "transformers.utils.logging"])
def test_a_missing_extra_is_an_error(file, tmp_path, monkeypatch, capsys, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=r"^[^\n]*needs evosub's network extra[^\n]*$"):
        Network(str(tmp_path)).fit(X)
    if package != "torch":  # SciPy trips over a torch that is None
        assert main(["fit", file, "--model", str(tmp_path / "m"), "--network", str(tmp_path)]) == 1
        assert capsys.readouterr().err.count("\n") == 1


def test_it_is_unused_if_the_data_is_not_images(data, tmp_path):
    plain, given = (
        AutoSubspaceClassifier(network=name, **QUICK).fit(data.X, data.y)
        for name in (None, tmp_path / "absent")
    )
    assert_array_equal(given.predict_proba(data.test), plain.predict_proba(data.test))


def test_torch_is_not_imported_without_a_network(file, tmp_path):
    model = str(tmp_path / "m")
    program = f"""
import sys
from evosub.cli import main
assert main(["fit", {file!r}, "--model", {model!r}, "--max-evaluations", "24"]) == 0
assert main(["predict", {model!r}, {file!r}]) == 0
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
