"""The mount follows its sources, and no reader gets a mixture of two versions."""

import errno
import io
import os
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.mount import Mount
from support.reading import read_to_end

VALUES = "columns/n/values"
OLD, NEW = range(10_000_000, 16_000_000), range(20_000_000, 26_000_000)


def parquet(numbers, name="n"):
    """Stored plainly, so that two versions of one length have every page in the same place."""
    file, table = io.BytesIO(), pa.table({name: np.arange(numbers.start, numbers.stop)})
    pq.write_table(table, file, compression="none", use_dictionary=False, row_group_size=200_000)
    return file.getvalue()


def text_of(*ranges):
    return "".join(f"{number}\n" for numbers in ranges for number in numbers).encode()


@pytest.fixture(scope="module")
def old_text():
    return text_of(OLD)


def replace(path, data):
    hidden = path.with_name(".unfinished")
    hidden.write_bytes(data)
    hidden.rename(path)


def overwrite(path, data):
    with path.open("r+b") as file:
        file.write(data)


def overwrite_keeping_the_time(path, data):
    before = path.stat()
    overwrite(path, data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def promised_delay():
    time.sleep(2)


def assert_shows(mounted, *ranges):
    """Reading also leaves pages and sizes in the kernel, which the next snapshot must not be served from."""
    assert (mounted / VALUES).read_bytes() == text_of(*ranges)
    assert (mounted / VALUES).stat().st_size == len(text_of(*ranges))
    assert mounted.read("count") == f"{sum(map(len, ranges))}\n"


def test_files_that_are_added_and_removed(mount, tmp_path):
    (tmp_path / "a.parquet").write_bytes(parquet(range(3)))
    mounted = mount(tmp_path)
    assert_shows(mounted, range(3))
    assert not (mounted / "files/later").exists()

    (tmp_path / "later").mkdir()
    replace(tmp_path / "later/b.parquet", parquet(range(50, 55)))
    promised_delay()
    assert_shows(mounted, range(3), range(50, 55))
    assert mounted.read("files/later/b.parquet/count") == "5\n"

    (tmp_path / "a.parquet").unlink()
    promised_delay()
    assert_shows(mounted, range(50, 55))
    assert os.listdir(mounted / "files") == ["later"]


@pytest.mark.parametrize("change", [replace, overwrite, overwrite_keeping_the_time])
def test_a_new_version_of_the_same_size(mount, tmp_path, change):
    source = tmp_path / "a.parquet"
    source.write_bytes(parquet(range(1000, 2000)))
    mounted = mount(source)
    assert_shows(mounted, range(1000, 2000))
    change(source, parquet(range(2000, 3000)))
    promised_delay()
    assert_shows(mounted, range(2000, 3000))


def test_a_directory_held_open_follows_a_new_schema(mount, tmp_path):
    """As a shell does that sits inside the mount."""
    source = tmp_path / "a.parquet"
    source.write_bytes(parquet(range(3)))
    mounted = mount(source)
    assert_shows(mounted, range(3))
    columns = os.open(mounted / "columns", os.O_RDONLY)
    try:
        replace(source, parquet(range(4), name="renamed"))
        promised_delay()
        with open(os.open("renamed/values", os.O_RDONLY, dir_fd=columns), "rb") as values:
            assert values.read() == text_of(range(4))
    finally:
        os.close(columns)
    assert os.listdir(mounted / "columns") == ["renamed"]
    assert not (mounted / VALUES).exists()


@pytest.mark.parametrize("written", [0, 100], ids=["empty", "half"])
def test_an_unfinished_file_leaves_the_last_good_snapshot(mount, tmp_path, written):
    (tmp_path / "a.parquet").write_bytes(parquet(range(3)))
    mounted, data = mount(tmp_path), parquet(range(50, 55))
    (tmp_path / "b.parquet").write_bytes(data[:written])
    promised_delay()
    assert_shows(mounted, range(3))
    assert "b.parquet" in mounted.status()["state"]

    (tmp_path / "b.parquet").write_bytes(data)
    promised_delay()
    assert_shows(mounted, range(3), range(50, 55))
    assert mounted.status()["state"] == "ok"


def read_across(change, mount, tmp_path):
    """Reads the start of a long file, calls `change(source, mounted)`, and reads on."""
    source = tmp_path / "a.parquet"
    source.write_bytes(parquet(OLD))
    mounted = mount(source, options=["--cache", "16M"])
    with (mounted / VALUES).open("rb", buffering=0) as file:
        start = file.read(4096)
        mounted.wait_idle()
        change(source, mounted)
        rest, failure = read_to_end(file.fileno())
    return start + rest, failure


def test_an_open_file_finishes_on_its_snapshot_or_is_stale(mount, tmp_path, old_text):
    def change(source, mounted):
        replace(source, parquet(NEW))
        promised_delay()
        assert_shows(mounted, NEW)

    text, failure = read_across(change, mount, tmp_path)
    assert old_text.startswith(text)
    assert failure == (None if len(text) == len(old_text) else errno.ESTALE)


@pytest.mark.parametrize(
    "change",
    [
        lambda source, _: os.truncate(source, source.stat().st_size // 2),
        lambda source, _: os.truncate(source, 0),
        lambda source, _: overwrite(source, parquet(NEW)),
        lambda source, _: overwrite_keeping_the_time(source, parquet(NEW)),
    ],
    ids=["halved", "emptied", "rewritten", "rewritten with its old time"],
)
def test_a_source_that_changes_under_a_reader_gives_an_error(mount, tmp_path, old_text, change):
    text, failure = read_across(change, mount, tmp_path)
    assert old_text.startswith(text)
    assert failure in (errno.ESTALE, errno.EIO)


def test_mounts_in_a_source_and_links_to_them_are_passed_over(tmp_path):
    source = tmp_path / "source"
    for name in ("one", "two"):
        (source / name).mkdir(parents=True)
    (source / "a.parquet").write_bytes(parquet(range(3)))
    (source / "link").symlink_to("../source/one/columns")
    with Mount([source], source / "one") as one, Mount([source], source / "two") as two:
        (source / "b.parquet").write_bytes(parquet(range(3, 5)))
        promised_delay()
        assert one.read("count") == two.read("count") == "5\n"
        assert len(one.lines("files.tsv")) == 3
