import json
import shutil
import tarfile
import zipfile
from functools import partial

import numpy as np
import pytest
import tifffile
from imagecodecs import png_encode
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from evosub.files import images, trees
from evosub.files.loading import load_sets

PICTURE = np.random.default_rng(0).integers(0, 256, (6, 8), dtype=np.uint8)


def write(root, *names, size=(8, 6)):
    """Write plain images whose grey level is their position among the names."""
    for level, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", size, level).save(root / name, "PNG")
    return root


def summary(data):
    labels = None if data.labels is None else data.labels.tolist()
    return data.names, labels, [one[:, 0, 0].tolist() for one in data.sets]


def write_video(path, levels):
    av = pytest.importorskip("av")
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=32, height=16)
        for level in levels:
            frame = av.VideoFrame.from_image(Image.new("RGB", (32, 16), (level,) * 3))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.mark.parametrize("packing", [None, "zip", "tar", "gztar"])
def test_class_set_image_in_natural_order_without_strays(tmp_path, packing):
    root = write(
        tmp_path / "photos",
        *["cafe\u0301/s2/2.png", "cafe\u0301/s2/10.PNG", "cafe\u0301/s10/1.png", "dog/a/1.png"],
        *["dog/a/maps/1-map.png", "__MACOSX/dog/a/1.png", "dog/a/._1.png", ".git/x.png"],
    )
    for stray in (".DS_Store", "dog/a/Thumbs.db", "notes.txt"):
        (root / stray).write_text("stray")
    if packing:
        root = shutil.make_archive(tmp_path / "packed", packing, tmp_path, "photos")
    assert summary(load_sets(root)) == (
        ["café/s2", "café/s10", "dog/a"],
        ["café", "café", "dog"],
        [[0, 1], [2], [3]],
    )


def test_class_folders_are_one_set_each_or_cut_without_losing_images(tmp_path):
    write(tmp_path, "maps/1.png", "maps/2.png", "maps/3.png", "plans/1.png")
    assert summary(load_sets(tmp_path)) == (["maps", "plans"], ["maps", "plans"], [[0, 1, 2], [3]])
    assert summary(load_sets(tmp_path, set_size=2)) == (
        ["maps#1", "maps#2", "plans#1"],
        ["maps", "maps", "plans"],
        [[0, 1], [2], [3]],
    )
    assert load_sets(tmp_path, unlabelled=True).labels is None


def test_a_flat_folder_or_one_image_is_one_unlabelled_set(tmp_path):
    root = write(tmp_path / "new", "a.png", "b.png")
    assert summary(load_sets(root)) == (["new"], None, [[0, 1]])
    assert summary(load_sets(root / "b.png")) == (["b.png"], None, [[1]])


def test_labels_in_file_names(tmp_path):
    coil = write(tmp_path / "coil", "obj2__5.png", "obj2__10.png", "obj10__0.png")
    assert summary(load_sets(coil)) == (["obj2", "obj10"], ["obj2", "obj10"], [[0, 1], [2]])
    pets = write(tmp_path / "pets", "cat_a_1.png", "cat_b_1.png", "dog_a_1.png")
    assert summary(load_sets(pets, pattern="(.+?)_"))[1:] == (["cat", "dog"], [[0, 1], [2]])
    assert load_sets(pets, pattern="(.+?)_(?P<set>.)").names == ["cat/a", "cat/b", "dog/a"]
    for pattern, message in [("(cat)", "dog_a_1.png does not match"), ("_", "group"), ("(", "--p")]:
        with pytest.raises(ValueError, match=message):
            load_sets(pets, pattern=pattern)


def test_train_and_test_folders_are_not_taken_for_classes(tmp_path):
    write(tmp_path, "train/cat/1.png", "train/dog/1.png", "test/cat/1.png")
    with pytest.raises(ValueError, match=r"test, train.*--key"):
        load_sets(tmp_path)
    assert summary(load_sets(tmp_path, key="test")) == (["cat"], ["cat"], [[2]])


def test_an_image_at_another_depth_is_named(tmp_path):
    write(tmp_path, "cat/1.png", "dog/1.png", "preview.png")
    with pytest.raises(ValueError, match=r"preview.png.*--ignore"):
        load_sets(tmp_path)
    assert load_sets(tmp_path, ignore="prev*").names == ["cat", "dog"]


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    root = write(tmp_path / "data", "cat/1.png")
    (root / "dog").symlink_to(write(tmp_path / "elsewhere", "1.png"))
    (root / "cat" / "loop").symlink_to(root)
    assert load_sets(root).names == ["cat", "dog"]


def test_every_storage_of_a_picture_gives_the_same_pixels(tmp_path):
    grey = Image.fromarray(PICTURE)
    for mode in ("RGB", "RGBA", "LA"):
        grey.convert(mode).save(tmp_path / f"{mode}.png")
    palette = Image.fromarray(255 - PICTURE)
    palette.putpalette([255 - i for i in range(256) for _ in range(3)])
    palette.save(tmp_path / "palette.png")
    for suffix in ("png", "tif", "pgm"):
        Image.fromarray(PICTURE.astype(np.uint16) * 257).save(tmp_path / f"deep.{suffix}")
    grey.convert("F").save(tmp_path / "float.tif")
    exif = Image.Exif()
    exif[274] = 6
    for suffix in ("png", "tif"):
        grey.rotate(90, expand=True).save(tmp_path / f"turned.{suffix}", exif=exif)
    grey.save(tmp_path / "pages.tif", save_all=True, append_images=[grey])
    assert_array_equal(load_sets(tmp_path).sets[0], [PICTURE] * 12)


def test_transparent_pixels_show_the_background(tmp_path):
    Image.fromarray(np.dstack([PICTURE, 0 * PICTURE])).save(tmp_path / "a.png")
    assert (load_sets(tmp_path).sets[0] == 128).all()
    assert (load_sets(tmp_path, background=0).sets[0] == 0).all()


def test_colour_puts_the_planes_side_by_side(tmp_path):
    Image.new("RGB", (1, 2), (10, 20, 30)).save(tmp_path / "a.png")
    Image.new("L", (1, 2), 7).save(tmp_path / "b.png")
    assert load_sets(tmp_path, colour=True).sets[0][:, 0].tolist() == [[10, 20, 30], [7, 7, 7]]


def test_photos_shrink_and_new_files_follow(tmp_path):
    noise = np.random.default_rng(0).integers(0, 20, (600, 800), dtype=np.uint8)
    for i in range(7):
        Image.fromarray(noise + 30 * i).save(tmp_path / f"{i}.jpg")
    write(tmp_path, "thumbnail.png")
    data = load_sets(tmp_path)
    assert data.sets[0].shape == (8, 48, 64)
    assert_allclose(data.sets[0][:7].mean(axis=(1, 2)), 9.5 + 30 * np.arange(7), atol=1)
    again = load_sets(tmp_path / "thumbnail.png", **json.loads(json.dumps(data.preprocessing)))
    assert again.sets[0].shape == (1, 48, 64)


def test_each_video_is_a_set(tmp_path):
    write_video(tmp_path / "videos/cat/a.mp4", [20, 60, 100, 140, 180])
    write_video(tmp_path / "videos/cat/b.avi", [50])
    write_video(tmp_path / "videos/dog/a.mkv", [200, 10])
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "videos")
    for path in (tmp_path / "videos", packed):
        names, labels, levels = summary(load_sets(path, frame_step=2))
        assert (names, labels) == (["cat/a.mp4", "cat/b.avi", "dog/a.mkv"], ["cat", "cat", "dog"])
        assert_allclose(np.concatenate(levels), [20, 100, 180, 50, 200], atol=4)
    assert summary(load_sets(tmp_path / "videos/cat"))[:2] == (["a.mp4", "b.avi"], None)


@pytest.mark.parametrize("name", ["b.png", "b.heic", "b.mp4"])
@pytest.mark.parametrize("length", [0, 70])
def test_a_damaged_file_is_named_in_one_line(tmp_path, name, length):
    (tmp_path / "cat").mkdir()
    Image.fromarray(PICTURE).save(tmp_path / "cat/a.png")
    (tmp_path / "cat" / name).write_bytes((tmp_path / "cat/a.png").read_bytes()[:length])
    with pytest.raises((ValueError, OSError), match=f"cat/{name}: ") as error:
        load_sets(tmp_path)
    assert "\n" not in str(error.value)


def test_a_tar_cut_between_files_is_refused(tmp_path):
    write(tmp_path, "a.png", "b.png")
    with tarfile.open(tmp_path / "x.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
        for name in ("a.png", "b.png"):
            tar.add(tmp_path / name, name)
    (tmp_path / "x.tar").write_bytes((tmp_path / "x.tar").read_bytes()[:1100])
    with pytest.raises(ValueError, match=r"x\.tar: .*truncated"):
        load_sets(tmp_path / "x.tar")


def test_an_archive_writes_nothing(tmp_path):
    write(tmp_path, "a.png")
    (tmp_path / "in").mkdir()
    with zipfile.ZipFile(tmp_path / "in/x.zip", "w") as archive:
        archive.writestr("../out.png", (tmp_path / "a.png").read_bytes())
    before = set(tmp_path.rglob("*"))
    assert len(load_sets(tmp_path / "in/x.zip").sets) == 1
    assert set(tmp_path.rglob("*")) == before


def test_zip_names_in_a_windows_code_page(tmp_path):
    write(tmp_path / "in", "cafX/1.png", "dog/1.png")
    path = tmp_path / "x.zip"
    shutil.make_archive(tmp_path / "x", "zip", tmp_path / "in")
    path.write_bytes(path.read_bytes().replace(b"cafX", "café".encode("cp850")))
    with pytest.raises(ValueError, match="--encoding"):
        load_sets(path)
    assert load_sets(path, encoding="cp850").names == ["café", "dog"]


@pytest.mark.parametrize(
    ("module", "limit"),
    [(images, "MAX_PIXELS"), (trees, "MAX_FILES"), (trees, "MAX_ARCHIVE_BYTES")],
)
def test_limits(tmp_path, monkeypatch, module, limit):
    path = shutil.make_archive(tmp_path / "x", "zip", write(tmp_path / "in", "a.png", "b.png"))
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(ValueError, match=r"x\.zip.*limit"):
        load_sets(path)


def test_memory_is_checked_before_decoding(tmp_path):
    with pytest.raises(ValueError, match="--max-memory"):
        load_sets(write(tmp_path, "a.png"), size=100_000)


def test_real_samples(shared):
    eth80 = load_sets(shared / "data/samples/eth80")
    assert eth80.labels.tolist() == ["apple", "apple", "cow", "cow"]
    assert {len(one) for one in eth80.sets} == {5}
    assert load_sets(shared / "data/samples/coil-100").names == ["obj1", "obj2", "obj10"]


@pytest.mark.parametrize(
    "parts",
    [
        ("training_set", "test_set"),
        ("TrainData", "dev", "unsorted"),
        ("seg_train", "seg_test"),
        ("train2017", "val2017"),
        ("fold1", "fold2"),
    ],
)
def test_other_names_for_the_parts_of_a_split(tmp_path, parts):
    write(tmp_path, *(f"{part}/{label}/1.png" for part in parts for label in "ab"))
    with pytest.raises(ValueError, match="--key"):
        load_sets(tmp_path)
    assert load_sets(tmp_path, key=parts[0]).names == ["a", "b"]


def test_a_lone_part_is_no_class_but_a_train_among_cars_is(tmp_path):
    assert load_sets(write(tmp_path / "1", "train/a/1.png", "train/b/1.png")).names == ["a", "b"]
    names = ["car", "test_tube", "train"]
    assert load_sets(write(tmp_path / "2", *(f"{name}/1.png" for name in names))).names == names


@pytest.mark.parametrize(
    "name", ["c/1.xyz", "c.zip", "a/2.CR2", "a/2.png.bad", "a/.2.png.icloud", "link"]
)
def test_no_picture_or_class_is_passed_over(tmp_path, name):
    write(tmp_path, "a/1.png", "b/1.png", "b/1.nef")
    for stray in ("notes/plan.txt", "a/camera.dat", "LICENSE"):
        (tmp_path / stray).parent.mkdir(exist_ok=True)
        (tmp_path / stray).write_text("stray")
    assert load_sets(tmp_path).names == ["a", "b"]
    (tmp_path / name).parent.mkdir(exist_ok=True)
    if name == "link":
        (tmp_path / name).symlink_to("nowhere")
    elif name == "a/2.png.bad":
        write(tmp_path, name)
    else:
        (tmp_path / name).write_text("unknown")
    with pytest.raises(ValueError, match="a/2.png" if "icloud" in name else f": {name}"):
        load_sets(tmp_path)


@pytest.mark.parametrize("colour", [False, True])
def test_sixteen_bits_of_colour_are_kept(tmp_path, colour):
    deep = np.random.default_rng(0).integers(0, 1024, (6, 8, 3), dtype=np.uint16)
    opaque = np.dstack([deep, np.full((6, 8), 65535, np.uint16)])
    tiff = partial(tifffile.imwrite, photometric="rgb")
    tiff(tmp_path / "plain.tif", deep)
    tiff(tmp_path / "lzw.tif", opaque, compression="lzw", extrasamples=[2], byteorder=">")
    tiff(tmp_path / "planes.tif", deep.transpose(2, 0, 1), planarconfig="separate")
    tiff(tmp_path / "turned.tif", np.rot90(deep), extratags=[(274, "H", 1, 6)])
    tiff(tmp_path / "pages.tif", np.stack([deep, deep]))
    (tmp_path / "a.png").write_bytes(png_encode(deep))
    (tmp_path / "b.png").write_bytes(png_encode(opaque))
    (tmp_path / "a.ppm").write_bytes(b"P6 8 6 65535\n" + deep.astype(">u2").tobytes())
    expected = np.hstack(deep.transpose(2, 0, 1)) if colour else deep @ [0.299, 0.587, 0.114]
    assert_allclose(load_sets(tmp_path, colour=colour).sets[0], [expected / 257] * 9, atol=1e-4)


def test_white_is_zero_and_thumbnails_in_tiffs(tmp_path):
    for name, values in {"8": PICTURE, "16": PICTURE.astype(np.uint16) * 257}.items():
        for compression in (None, "zlib"):
            with tifffile.TiffWriter(tmp_path / f"{name}{compression}.tif") as tiff:
                tiff.write(PICTURE[:2, :2], subfiletype=1)
                tiff.write(~values, photometric="miniswhite", compression=compression)
    assert_array_equal(load_sets(tmp_path).sets[0], [PICTURE] * 4)
