"""Runs colfs as other users, on a machine whose FUSE set-up the test chooses."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.mount import COLFS

ROOT, OWNER, STRANGER = 0, 65534, 1  # nobody and daemon, whom fusermount3 can find in /etc/passwd
IS_ROOT = os.getuid() == 0
needs_root = pytest.mark.skipif(not IS_ROOT, reason="only root can act as other users")

# Run in a new mount namespace, so the machine's own /dev and mounts stay as they are.
PRIVATE_MACHINE = """
umount --all --lazy --no-canonicalize --types fuse.colfs || true
mount -t tmpfs -o mode=755 tmpfs /dev
mknod -m 666 /dev/null c 1 3
[ "$FUSE_MODE" = missing ] || mknod -m "$FUSE_MODE" /dev/fuse c 10 229
mount --bind "$FUSE_CONF" /etc/fuse.conf
mount --bind "$PROGRAMS" /usr/local/sbin
[ -z "$HIDDEN" ] || mount --bind /dev/null "$HIDDEN"
echo ready
read -r _ || umount --all --lazy --no-canonicalize --types fuse.colfs
"""


class Machine:
    """`home` belongs to OWNER and holds `data.parquet` and an empty `mnt`. Anyone may enter it."""

    def __init__(self, home, programs, enter):
        self.home, self.enter = home, enter
        self.env = {"HOME": str(home), "PATH": f"{programs}:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}

    def attempt(self, command, user=OWNER):
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"] if IS_ROOT else []
        line = [*self.enter, *become, "env", "-C", self.home, "sh", "-ec", command]
        return subprocess.run(line, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    def run(self, command, user=OWNER):
        done = self.attempt(command, user)
        assert done.returncode == 0, f"{command}: {done.stderr}"
        return done.stdout


@contextlib.contextmanager
def public_directory():
    """pytest's own directories shut other users out."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


@pytest.fixture(scope="session")
def public_programs():
    with public_directory() as directory:
        shutil.copy(COLFS, directory / "colfs")
        yield directory


@pytest.fixture
def machine(public_programs):
    """`machine(...)` gives a `Machine`. Without root it is this machine and this user, whatever the settings."""
    with contextlib.ExitStack() as stack:

        def start(fuse_mode="666", fuse_conf="", hidden=""):
            home = stack.enter_context(public_directory())
            pq.write_table(pa.table({"id": range(1, 100_001)}), home / "data.parquet")
            (home / "mnt").mkdir()
            if not IS_ROOT:
                stack.callback(subprocess.run, ["fusermount3", "-quz", home / "mnt"])
                return Machine(home, public_programs, [])
            (home / "fuse.conf").write_text(fuse_conf)
            for path in [home, *home.iterdir()]:
                os.chown(path, OWNER, OWNER)
            env = {
                "PATH": os.environ["PATH"],
                "FUSE_MODE": fuse_mode,
                "FUSE_CONF": home / "fuse.conf",
                "PROGRAMS": public_programs,
                "HIDDEN": hidden,
            }
            command = ["unshare", "--mount", "--propagation", "private", "sh", "-ec", PRIVATE_MACHINE]
            holder = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            stack.enter_context(holder)
            assert holder.stdout.readline() == b"ready\n"
            return Machine(home, public_programs, ["nsenter", "--mount", f"--target={holder.pid}"])

        yield start
