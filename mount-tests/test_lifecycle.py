"""Starting, stopping and recovering a mount."""

import contextlib
import errno
import os
import select
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.mount import COLFS, Mount, wait_until
from support.reading import read_to_end
from support.samples import TSV

COUNT = "500000\n"


def is_mounted(path):
    return f" {path} " in Path("/proc/mounts").read_text()


class Daemon:
    def __init__(self, mounted):
        self.pid = mounted.counter("pid")
        self.handle = os.pidfd_open(self.pid)

    def wait(self):
        assert select.select([self.handle], [], [], 20)[0], "the daemon lives on"
        os.close(self.handle)

    def end(self, number):
        os.kill(self.pid, number)
        self.wait()


def test_the_daemon_holds_nothing_of_its_caller(large, tmp_path, colfs):
    (tmp_path / "mnt").mkdir()
    reading, writing = os.pipe()
    source = os.path.relpath(large.source, tmp_path / "mnt")
    assert colfs("mount", source, ".", cwd=tmp_path / "mnt", pass_fds=[writing]).returncode == 0
    try:
        os.close(writing)
        assert select.select([reading], [], [], 0)[0] and os.read(reading, 1) == b""
        pid = int((tmp_path / "mnt/.colfs/status").read_text().split("pid\t")[1].split()[0])
        held = [os.readlink(f"/proc/{pid}/{link}") for link in ["cwd", "fd/0", "fd/1", "fd/2"]]
        assert held == ["/", *["/dev/null"] * 3]
        assert os.getsid(pid) == pid
        assert (tmp_path / "mnt" / TSV).read_bytes() == large.text(TSV)
    finally:
        assert colfs("unmount", tmp_path / "mnt").returncode == 0


@pytest.mark.parametrize("command", [[COLFS, "unmount"], ["umount"], ["fusermount3", "-u"]])
def test_unmounting_ends_the_daemon(mount, large, command):
    mounted = mount(large.source)
    daemon = Daemon(mounted)
    subprocess.run([*command, f"{mounted.path}/"], check=True)
    daemon.wait()
    assert not is_mounted(mounted.path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_unmounts_a_foreground_mount(large, tmp_path, number):
    command = ["env", "--default-signal", COLFS, "mount", "-f", large.source, tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as daemon:
        wait_until((tmp_path / "count").exists, "the mount")
        subprocess.run(["ls", "-l", tmp_path], check=True, capture_output=True)
        daemon.send_signal(number)
        assert (daemon.stderr.read(), daemon.wait()) == (b"", 0)
    assert not is_mounted(tmp_path)


def test_nohup_is_respected(mount, large):
    mounted = mount(large.source, wrapper=["nohup"])
    os.kill(mounted.counter("pid"), signal.SIGHUP)
    assert mounted.read(TSV).encode() == large.text(TSV)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_reader_gets_an_error_when_the_daemon_ends(mount, large, number):
    mounted = mount(large.source)
    descriptor = os.open(mounted / TSV, os.O_RDONLY)
    Daemon(mounted).end(number)
    assert read_to_end(descriptor)[1] == errno.ENOTCONN
    assert is_mounted(mounted.path) == (number == signal.SIGKILL)
    mounted.unmount()
    assert list(mounted.path.iterdir()) == []
    with contextlib.suppress(OSError):
        os.close(descriptor)


def test_a_new_mount_recovers_from_a_killed_daemon(mount, large, colfs):
    mounted = mount(large.source)
    Daemon(mounted).end(signal.SIGKILL)
    assert "has died" in colfs("status", mounted.path).stderr
    with Mount([large.source], mounted.path) as again:
        assert again.read("count") == COUNT
    assert not is_mounted(mounted.path)


def test_a_stopped_daemon_is_unmounted_without_waiting(mount, large, colfs):
    mounted = mount(large.source)
    daemon = Daemon(mounted)
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        assert colfs("unmount", "--lazy", mounted.path, timeout=20).returncode == 0
    finally:
        daemon.end(signal.SIGKILL)


def test_a_busy_mount_names_its_user_and_can_be_detached(mount, large, colfs):
    mounted = mount(large.source)
    daemon = Daemon(mounted)
    with open(mounted / TSV, "rb") as reader:
        refusal = colfs("unmount", mounted.path)
        assert refusal.returncode == 4 and f"({os.getpid()})" in refusal.stderr
        assert colfs("unmount", "--lazy", mounted.path).returncode == 0
        assert not is_mounted(mounted.path)
        assert reader.read() == large.text(TSV)
    daemon.wait()


def test_a_detached_daemon_leaves_its_successor_mounted(mount, large, colfs):
    mounted = mount(large.source)
    first, keeps_it_alive = Daemon(mounted), os.open(mounted.path, os.O_PATH)
    colfs("unmount", "--lazy", mounted.path, check=True)
    with Mount([large.source], mounted.path) as second:
        first.end(signal.SIGTERM)
        assert second.read("count") == COUNT
    os.close(keeps_it_alive)


def test_a_live_mount_is_not_mounted_over(mount, large, colfs):
    refusal = colfs("mount", large.source, mount(large.source).path)
    assert refusal.returncode == 4 and "already mounted" in refusal.stderr


def test_only_colfs_mounts_are_unmounted(colfs, tmp_path):
    refusal = colfs("unmount", tmp_path)
    assert refusal.returncode == 4 and "not a colfs mount" in refusal.stderr


@pytest.mark.parametrize("name", ["two words", "new\nline", "back\\slash,comma", "\udcff"])
def test_any_name_serves_as_a_source_and_a_mount_point(large, colfs, tmp_path, name):
    source, directory = tmp_path / f"{name}.parquet", tmp_path / name
    source.symlink_to(large.source)
    directory.mkdir()
    colfs("mount", source, directory, check=True)
    count = (directory / "count").read_text()
    colfs("unmount", directory, check=True)
    assert (count, list(directory.iterdir())) == (COUNT, [])


def test_a_mount_point_inside_the_source_is_passed_over(large, tmp_path):
    shutil.copy(large.source, tmp_path / "a.parquet")
    (tmp_path / "mnt").mkdir()
    with Mount([tmp_path], tmp_path / "mnt") as mounted:
        shutil.copy(large.source, tmp_path / "b.parquet")
        wait_until(lambda: mounted.read("count") == "1000000\n", "the new file")


@pytest.mark.parametrize("source", ["mnt", "mnt/a.parquet", "link", "mnt/outward"])
def test_a_mount_never_hides_its_own_source(large, colfs, tmp_path, source):
    (tmp_path / "mnt").mkdir()
    shutil.copy(large.source, tmp_path / "mnt/a.parquet")
    (tmp_path / "link").symlink_to("mnt/a.parquet")
    (tmp_path / "mnt/outward").symlink_to(large.source)
    refusal = colfs("mount", source, "mnt", cwd=tmp_path)
    assert refusal.returncode == 4 and "would hide" in refusal.stderr


def test_a_source_can_be_standard_input(large, tmp_path, sh):
    command = f"{COLFS} mount /dev/stdin mnt < {large.source}; cksum < mnt/{TSV}; {COLFS} unmount mnt"
    assert sh(f"mkdir mnt; {command}", tmp_path) == sh(f"cksum < {TSV}", large.plain)


def test_a_detached_daemon_logs_to_a_private_file(mount, large, tmp_path):
    mounted = mount(large.source, env={"XDG_STATE_HOME": str(tmp_path)})
    subprocess.run(["ls", "-lR", mounted.path], check=True, capture_output=True)
    assert list(tmp_path.iterdir()) == []
    assert not os.path.exists(mounted / "records/id,,\x1b[2J\n.tsv")
    log = tmp_path / "colfs/colfs.log"
    [line] = log.read_text().splitlines()
    assert f"{mounted.path}[{mounted.counter('pid')}]" in line and "\x1b" not in line
    assert (log.stat().st_mode & 0o777, log.parent.stat().st_mode & 0o777) == (0o600, 0o700)
