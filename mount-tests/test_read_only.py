"""Every kind of write gives EROFS."""

import errno
import os

import pytest

WRITES = {
    "open for writing": lambda m: os.open(m / "count", os.O_WRONLY),
    "open for both": lambda m: os.open(m / "records/all.tsv", os.O_RDWR),
    "append": lambda m: os.open(m / "count", os.O_WRONLY | os.O_APPEND),
    "open and truncate": lambda m: os.open(m / "count", os.O_RDONLY | os.O_TRUNC),
    "create": lambda m: os.open(m / "new", os.O_WRONLY | os.O_CREAT),
    "create unnamed": lambda m: os.open(m.path, os.O_WRONLY | os.O_TMPFILE),
    "truncate": lambda m: os.truncate(m / "count", 0),
    "mkdir": lambda m: os.mkdir(m / "new"),
    "rmdir": lambda m: os.rmdir(m / "rows"),
    "unlink": lambda m: os.unlink(m / "count"),
    "rename": lambda m: os.rename(m / "count", m / "new"),
    "link": lambda m: os.link(m / "count", m / "new"),
    "symlink": lambda m: os.symlink("count", m / "new"),
    "mkfifo": lambda m: os.mkfifo(m / "new"),
    "chmod": lambda m: os.chmod(m / "count", 0o600),
    "chown": lambda m: os.chown(m / "count", os.getuid(), os.getgid()),
    "utime": lambda m: os.utime(m / "count"),
    "setxattr": lambda m: os.setxattr(m / "count", "user.note", b"x"),
    "removexattr": lambda m: os.removexattr(m / "count", "user.note"),
}


@pytest.mark.parametrize("kind", WRITES)
def test_write_is_refused(mount, large, kind):
    with pytest.raises(OSError) as refusal:
        WRITES[kind](mount(large.source))
    assert refusal.value.errno == errno.EROFS


def test_the_mount_is_read_only_nosuid_and_nodev(mount, large):
    flags = os.ST_RDONLY | os.ST_NOSUID | os.ST_NODEV
    assert os.statvfs(mount(large.source).path).f_flag & flags == flags
