import pandas as pd
import pytest

from evosub.files.loading import load_sets

CLEAN = "set,label,a,b\n1,café,0.5,2\n02,NA,1.25,-3\n1,café,4,5\n"
EXPECTED = (["1", "02"], ["café", "NA"], [[[0.5, 2], [4, 5]], [[1.25, -3]]])
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def summary(data):
    labels = None if data.labels is None else data.labels.tolist()
    return data.names, labels, [one.tolist() for one in data.sets]


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "t.CSV").write_bytes(text.encode(saved_as))
        return load_sets(tmp_path / "t.CSV", **options)

    return read


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace(";", "\t"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,,,\n\n"),
        CLEAN.replace("set,label", "Set ID,CLASS"),
        CLEAN.replace("0.5", '"0,5"').replace("1.25", '"1,25"'),
        "Results; final,,,\n\nBy,me\n" + CLEAN,
        "sep=;\nResults, final\n" + EUROPEAN,
        ",set,label,a,b\n0,1,café,0.5,2\n1,02,NA,1.25,-3\n2,1,café,4,5",
    ],
)
def test_spellings_of_one_table(read, text, saved_as):
    assert summary(read(text, saved_as)) == EXPECTED


def test_a_code_page_must_be_named(read):
    with pytest.raises(ValueError, match="--encoding"):
        read(CLEAN, "cp1252")
    assert summary(read(CLEAN, "cp1252", encoding="cp1252")) == EXPECTED


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_may_separate_thousands(read, mark):
    text = f"set;a\n1;1{mark}234\n1;7\n"
    with pytest.raises(ValueError, match="--decimal"):
        read(text)
    assert read(text, decimal=mark).sets[0].tolist() == [[1.234], [7]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-3", "n/a"), "row 3 has 'n/a' in the column 'b'"),
        ("Title\n\n" + CLEAN.replace("-3", ""), "row 5 has nothing in the column 'b'"),
        (CLEAN.replace("NA", ""), "row 3 has nothing in the column 'label'"),
        (CLEAN.replace("-3", "-3,7"), "row 3 has a cell with no header"),
        (EUROPEAN.replace("-3", "1.234"), "'1.234'"),
        (CLEAN.replace("02", "1"), "set '1' has the labels"),
        (CLEAN.replace("set", "who"), "--set-key"),
        (CLEAN.replace(",b", ",frame"), "frame may not be a feature"),
        (CLEAN.replace(",b", ",a"), "several columns named a"),
        ("set,label,a\n", "no rows"),
        ("", "no table"),
        ("1,2.5\n3,4\n", "row 1 holds only numbers"),
    ],
)
def test_bad_tables(read, text, message):
    with pytest.raises(ValueError, match=rf"t\.CSV: .*{message}"):
        read(text)


def test_sets_numbered_within_each_class(read):
    assert read(CLEAN.replace("02", "1"), set_key="label/set").names == ["café/1", "NA/1"]


def test_y_is_a_label_only_without_an_x(read):
    assert summary(read("set,x,y\ns,1,2\n")) == (["s"], None, [[[1, 2]]])
    assert summary(read("set,x1,y\ns,1,2\n")) == (["s"], [2], [[[1]]])


def test_new_tables_follow_the_remembered_columns(read):
    kept = read("who,kind,a,b,frame\ns,k,1,2,0\n", set_key="who", label_key="kind", ignore="frame")
    options = kept.preprocessing
    assert summary(read("B,Who,kind,A,note\n2,t,k,1,x\n", **options)) == (["t"], ["k"], [[[1, 2]]])
    assert summary(read("b,a\n2,1\n4,3\n", **options)) == (["t.CSV"], None, [[[1, 2], [3, 4]]])
    with pytest.raises(ValueError, match="no column 'b'"):
        read("who,a\ns,1\n", **options)


def test_rows_as_images(read):
    data = read("label,p0,p1,p2,p3\n7,1,2,3,4\n7,5,6,7,8\n", set_size=1, image_shape=2)
    assert summary(data) == (["7#1", "7#2"], [7, 7], [[[[1, 2], [3, 4]]], [[[5, 6], [7, 8]]]])


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    columns = {"set": ["1", "02", "1"], "label": pd.Categorical(["café", "NA", "café"])}
    frame = pd.DataFrame(columns | {"a": [0.5, 1.25, 4], "b": [2, -3, 5]}, index=[4, 9, 1])
    for saved in (frame, frame.set_index("set")):
        saved.to_parquet(tmp_path / "t.parquet")
        assert summary(load_sets(tmp_path / "t.parquet")) == EXPECTED


@pytest.mark.parametrize(
    "text", ["set;label;a\n1;dose 0.5;1.234\n1;dose 0.5;7\n", "v0.5\nset;a\n1.2345;1.234\n2;7\n"]
)
def test_only_features_show_the_decimal_mark(read, text):
    with pytest.raises(ValueError, match="--decimal"):
        read(text)


def test_thousands_beside_decimal_commas_are_not_fractions(read):
    with pytest.raises(ValueError, match=r"'1\.234'"):
        read("set\ta\tb\n1\t1.234\t0,5\n1\t7\t2,5\n")


def test_spellings_of_an_accent_are_one_name(read):
    text = CLEAN.replace("café", "cafe\u0301\u200b", 1).replace(",b", ",e\u0301")
    assert summary(read(text, features="a,é")) == EXPECTED
