"""Any field name can be listed, reached and selected, and stays text."""

import errno
import os

import pyarrow as pa
import pytest

from support.footers import NAME, Footer
from support.tables import records, write

# A field's name, its directory's, and how a selection can spell it.
NAMES = [
    ("a.b", "a.b", "a.b"),
    ("a/b", "a%2Fb", "a%2Fb"),
    ("a,b", "a,b", "a%2Cb"),
    ("two words", "two words", "two words"),
    ("名前", "名前", "名前"),
    ("", "%empty", "%empty"),
    (".", "%2E", "%2E"),
    ("..", "%2E.", "%2E%2E"),
    ("100%", "100%25", "100%25"),
    ("tab\tand\nline", "tab%09and%0Aline", "tab%09and%0Aline"),
    ("\x1b[31m", "%1B[31m", "%1B[31m"),
    ("$(date)", "$(date)", "$(date)"),
    ("-x", "-x", "%2Dx"),
    ("all", "all", "%61ll"),
    ("values", "values", "values"),
    ("x.tsv", "x.tsv", "x.tsv"),
    ("_row", "_row", "_row"),
    ("id", "id", "id"),
    ("ID", "ID", "ID"),
]


@pytest.fixture
def awkward(tmp_path, mount):
    return mount(write(tmp_path / "t.parquet", {name: [100 + n] for n, (name, _, _) in enumerate(NAMES)}))


def test_each_name_has_its_directory_and_selection(awkward):
    assert sorted(os.listdir(awkward / "columns")) == sorted(listed for _, listed, _ in NAMES)
    for value, (name, listed, selected) in enumerate(NAMES, 100):
        assert awkward.read(f"columns/{listed}/values") == f"{value}\n"
        assert records(awkward.read(f"records/{selected}.jsonl")) == [{name: value}]


def test_names_do_not_break_lines_or_reach_the_terminal(awkward):
    assert [len(line.split("\t")) for line in awkward.lines("records/all.tsv")] == [len(NAMES)] * 2
    assert len(awkward.lines("columns.tsv")) == len(NAMES) + 1
    for path in ("README", "schema", "schema.json", "columns.tsv", "files/t.parquet/chunks.tsv", "records/all.tsv"):
        assert "\x1b" not in awkward.read(path), path


def test_a_name_as_people_type_it(awkward):
    assert records(awkward.read("records/Two Words, A.B.jsonl")) == [{"two words": 103, "a.b": 100}]
    assert awkward.read("columns/VALUES/values") == "114\n"


@pytest.mark.parametrize(
    ("typed", "code", "hint"), [("Id", errno.EINVAL, "id or ID"), ("two word", errno.ENOENT, "two words")]
)
def test_a_name_with_no_one_reading_says_why(awkward, typed, code, hint):
    with pytest.raises(OSError) as failure:
        awkward.read(f"records/{typed}.tsv")
    assert failure.value.errno == code and hint in awkward.errors()


def test_a_path_wins_over_a_name_with_a_dot(tmp_path, cat):
    source = write(tmp_path / "t.parquet", {"a.b": [1], "a": [{"b": 2, "values": 3}]})
    assert records(cat(source, "records/a.b,a%2Eb.jsonl")) == [{"a": {"b": 2}, "a.b": 1}]
    assert cat(source, "columns/a/values/values") == "3\n"


def test_repeated_names_are_numbered(tmp_path, cat):
    source = write(tmp_path / "t.parquet", pa.table([[1], [2], [3]], names=["x", "x", "x"]))
    assert cat(source, "records/all.tsv") == "x\tx@2\tx@3\n1\t2\t3\n"
    assert cat(source, "columns/x@2/values") == "2\n"


def test_long_names_are_cut_and_stay_apart(tmp_path, mount):
    names = ["é" * 300 + ending for ending in "ab"]
    mounted = mount(write(tmp_path / "t.parquet", {name: [name[-1]] for name in names}))
    listed = os.listdir(mounted / "columns")
    assert sorted(mounted.read(f"columns/{name}/values") for name in listed) == ["a\n", "b\n"]
    assert list(records(mounted.read("records/all.jsonl"))[0]) == names


def test_a_name_that_is_not_utf8(tmp_path, mount):
    with Footer(write(tmp_path / "t.parquet", {"x": [1]})) as footer:
        footer.element(b"x")[NAME] = b"caf\xe9"
    mounted = mount(footer.path)
    assert os.listdir(mounted / "columns") == ["caf%E9"]
    assert records(mounted.read("records/caf%E9.jsonl")) == [{r"caf\xe9": 1}]
