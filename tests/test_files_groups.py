import numpy as np
import pytest
from scipy.io import savemat

from evosub import load_sets

ROWS = ["1,a,007,0.5,2", "1,a,007,1.5,3", "1,a,007,1.5,1", "2,a,7,4,5", "3,b,007,6,5"]


@pytest.fixture
def table(tmp_path):
    (tmp_path / "d.csv").write_text("\n".join(["set,label,Subject,u,v", *ROWS]))
    return tmp_path / "d.csv"


@pytest.mark.parametrize("more", [{}, {"ignore": "subject"}, {"features": "*u*,v"}])
def test_a_column_gives_groups_and_is_no_feature(table, more):
    data = load_sets(table, groups="subject", **more)
    assert data.groups.tolist() == ["007", "7", "007"]
    assert data.sets[1].tolist() == [[4, 5]]


def test_cut_sets_keep_their_group(table):
    assert load_sets(table, groups="subject", set_size=2).groups.tolist() == [
        *("007", "007", "7", "007")
    ]


def test_without_a_set_column_no_set_mixes_groups(table):
    data = load_sets(table, groups="subject", ignore="set", set_size=9)
    assert data.names == ["a/007#1", "a/7#1", "b/007#1"]


@pytest.mark.parametrize("text", ["set,u,v\n1,4,5", "set,subject,u,v\n1,,4,5"])
@pytest.mark.parametrize("trained_on", ["d.csv", "d.npz"])
def test_queries_may_lack_the_column_or_keep_it(table, tmp_path, text, trained_on):
    np.savez(tmp_path / "d.npz", X=np.eye(2), set_id=[1, 2], y=[1, 2], subject=[1, 2])
    (tmp_path / "new.csv").write_text(text)
    reading = load_sets(tmp_path / trained_on, groups="subject").preprocessing
    assert load_sets(tmp_path / "new.csv", **reading).sets[0].tolist() == [[4, 5]]


def test_variables_and_struct_fields(tmp_path):
    X = np.random.default_rng(0).random((3, 9, 4))
    np.savez(tmp_path / "sets.npz", X_train=X, y_train=[1, 1, 2], subject_train=[5, 6, 5])
    np.savez(tmp_path / "rows.npz", X=X[0, :4], set_id=[1, 1, 2, 3], subject=[5, 5, 6, 5])
    structs = np.array(
        [(x, "a", who) for x, who in zip(X, (5, 6, 5))],
        dtype=[(field, object) for field in ("X", "label", "subject")],
    )
    savemat(tmp_path / "structs.mat", {"clips": structs})
    for name in "sets.npz", "rows.npz", "structs.mat":
        assert load_sets(tmp_path / name, groups="subject").groups.tolist() == ["5", "6", "5"]
        assert load_sets(tmp_path / name).groups is None


def test_a_regular_expression_finds_groups_in_names(table):
    data = load_sets(table, set_key="subject/set", groups=r"(\d+)/")
    assert data.groups.tolist() == ["007", "7", "007"]
    assert "groups" not in data.preprocessing


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "person"}, "found no 'person' for groups .* among .*Subject"),
        ({"groups": "p(", "ignore": "subject"}, "no column .* no regular expression"),
        ({"groups": "p.", "ignore": "subject"}, "no column .* nothing in the name of set 1"),
        ({"groups": "subject", "set_key": "label"}, "set 'a' has the groups .*007"),
    ],
)
def test_bad_groups_are_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        load_sets(table, **options)


def test_a_variable_of_another_length_is_refused(tmp_path):
    np.savez(tmp_path / "d.npz", X=np.ones((3, 9, 4)), y=[1, 1, 2], subject=[5, 6])
    with pytest.raises(ValueError, match="2 values for 3 sets"):
        load_sets(tmp_path / "d.npz", groups="subject")
