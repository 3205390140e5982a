import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from evosub import datasets

# The files of each archive. An image's grey level is its position here.
FILES = {
    "eth80": [
        "eth80/apple2/apple2-000-000.png",
        "eth80/apple2/apple2-022-090.png",
        "eth80/apple10/apple10-000-000.png",
        "eth80/cow1/cow1-000-000.png",
        "eth80/cow1/maps/cow1-000-000-map.png",
    ],
    "coil20": ["coil/obj2__2.png", "coil/obj2__10.png", "coil/obj10__0.png"],
    "coil100": ["coil/obj1__5.png", "coil/obj1__10.png", "coil/convertGroupppm2png.pl"],
    "aloi_view": ["g/2/2_r5.png", "g/2/2_r10.png", "g/10/10_r0.png", "g/11/11_r0.png"],
    "aloi_ill": ["g/10/10_l1c1.png"],
    "aloi_col": ["g/11/11_i110.png"],
    "aloi_stereo": ["g/11/11_c.png"],
}
CASES = [
    (datasets.load_eth80, ["apple", "apple", "cow"], [[0, 1], [2], [3]]),
    (datasets.load_coil20, ["obj2", "obj10"], [[0, 1], [2]]),
    (datasets.load_coil100, ["obj1"], [[0, 1]]),
    (partial(datasets.load_aloi, n_objects=2), ["2", "10"], [[0, 1], [0, 2]]),
]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Serve small archives in the official layouts, and point every download at them."""
    folder = tmp_path / "served"
    folder.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    downloads = {}
    for name, (url, checksum) in datasets.DOWNLOADS.items():
        for level, file in enumerate(FILES[name]):
            (tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (4, 4), level).save(tmp_path / name / file, "PNG")
        archive = folder / url.rpartition("/")[2]
        packing = {".zip": "zip", ".tar": "tar", ".tgz": "gztar"}[archive.suffix]
        Path(shutil.make_archive(tmp_path / name, packing, tmp_path / name)).rename(archive)
        method = checksum.partition(":")[0]
        digest = hashlib.new(method, archive.read_bytes()).hexdigest()
        address = f"http://127.0.0.1:{server.server_port}/{archive.name}"
        downloads[name] = address, f"{method}:{digest}"
    monkeypatch.setattr("evosub.datasets.public.DOWNLOADS", downloads)
    monkeypatch.setenv("EVOSUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield folder
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("load", "labels", "levels"), CASES)
def test_local_copy_download_and_cache_agree(served, load, labels, levels):
    local, downloaded = load(served, size=2), load(size=2)
    shutil.rmtree(served)
    for data in (local, downloaded, load(size=2)):
        assert data.labels.tolist() == labels
        assert [one[:, 0, 0].tolist() for one in data.sets] == levels
        assert data.sets[0].shape[1:] == (2, 2)


def test_a_changed_or_missing_download_is_refused_and_not_kept(served, tmp_path):
    (served / "coil-20-proc.zip").write_bytes(b"something else")
    with pytest.raises(ValueError, match=r"coil-20-proc\.zip.*SHA256"):
        datasets.load_coil20()
    (served / "coil-20-proc.zip").unlink()
    with pytest.raises(OSError, match=r"local copy.*404"):
        datasets.load_coil20()
    assert not list((tmp_path / "cache").iterdir())


def test_unpacked_folders(served, tmp_path):
    assert datasets.load_eth80(tmp_path / "eth80").names == ["apple2", "apple10", "cow1"]
    with pytest.raises(ValueError, match="no images that are named"):
        datasets.load_coil20(tmp_path / "eth80")
    with pytest.raises(ValueError, match="3 objects, but n_objects is 500"):
        datasets.load_aloi(tmp_path / "aloi_view")
    shutil.copytree(tmp_path / "coil20/coil", tmp_path / "coil20/copy")
    with pytest.raises(ValueError, match="holds both"):
        datasets.load_coil20(tmp_path / "coil20")


def test_eth80_as_an_array(tmp_path):
    np.savez(tmp_path / "eth.npz", images=np.ones((8, 2, 3, 4, 4), dtype=np.uint8))
    data = datasets.load_eth80(tmp_path / "eth.npz", size=2)
    assert np.shape(data.sets) == (16, 3, 2, 2)
    assert (data.names[3], data.labels[3]) == ("car2", "car")


def test_real_data(shared):
    folder = shared / "data"
    eth80 = datasets.load_eth80(folder / "eth80.npz")
    assert np.array_equal(eth80.sets[21], np.load(folder / "eth80.npz")["images"][2, 1])
    assert (eth80.names[21], eth80.labels[21]) == ("cow2", "cow")
    assert np.shape(datasets.load_eth80(folder / "samples/eth80").sets) == (4, 5, 64, 64)
    assert np.shape(datasets.load_coil20(folder / "coil-20-proc.zip").sets) == (20, 72, 128, 128)
    assert np.shape(datasets.load_coil100(folder / "samples/coil-100").sets) == (3, 12, 128, 128)
