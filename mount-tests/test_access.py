"""Everything works without root, and a mount is its owner's alone unless it is shared."""

import shutil

import pytest

from support.users import OWNER, ROOT, STRANGER, needs_root

MOUNT = "colfs mount data.parquet mnt"
SHARE = "colfs mount --allow-other data.parquet mnt"
READ = "tail -n 1 mnt/columns/id/values"


def test_an_ordinary_user_mounts_reads_and_unmounts(machine):
    here = machine()
    assert here.run("id -u") != "0\n"
    assert here.run(f"{MOUNT}; {READ}") == "100000\n"
    assert "100,000" in here.run("colfs status mnt")
    assert here.run("colfs unmount mnt; ls -A mnt") == ""


def test_an_ordinary_user_has_a_shell(machine):
    assert machine().run("mkdir t; TMPDIR=t colfs shell data.parquet -c 'cat count'; ls -A t") == "100000\n"


@pytest.mark.parametrize("signal, recovery", [("KILL", "colfs unmount mnt"), ("KILL", ""), ("TERM", "")])
def test_an_ordinary_user_mounts_again_after_a_signal(machine, signal, recovery):
    here = machine()
    pid = here.run(f"{MOUNT}; sed -n 's/^pid\t//p' mnt/.colfs/status").strip()
    here.run(f"kill -{signal} {pid}; while stat -f -c %T mnt | grep -q fuse; do sleep 0.01; done; {recovery}")
    assert here.run(f"{MOUNT}; {READ}; colfs unmount mnt; ls -A mnt") == "100000\n"


def test_an_ordinary_user_is_told_what_keeps_a_mount_busy(machine):
    refusal = machine().attempt(f"{MOUNT}; cd mnt; colfs unmount . || exit $?")
    assert refusal.returncode == 4 and "in use by sh" in refusal.stderr


def test_an_unreadable_source_is_named(machine):
    refusal = machine().attempt(f"chmod 0 data.parquet; {MOUNT}")
    assert refusal.returncode == 1 and "data.parquet: Permission denied" in refusal.stderr


@pytest.mark.parametrize("mode", ["0", "444"])
def test_a_directory_that_cannot_be_read_loses_no_records_silently(machine, mode):
    make = f"mkdir -p all/sub && cp data.parquet all && cp data.parquet all/sub/000000_0 && chmod {mode} all/sub"
    outcome = machine().attempt(
        f"{make}; colfs cat all count || echo status $?; colfs cat --skip-damaged all count; chmod 755 all/sub"
    )
    assert outcome.returncode == 0 and outcome.stdout.startswith("status 1\n")
    assert outcome.stderr.count("Permission denied") == 2


@needs_root
@pytest.mark.parametrize("owner, other", [(OWNER, STRANGER), (OWNER, ROOT), (ROOT, STRANGER)])
def test_other_users_get_nothing(machine, owner, other):
    here = machine()
    here.run(f"{MOUNT}; {READ}", owner)
    for command in [READ, "ls mnt", "stat mnt/count", "cat mnt/.colfs/status"]:
        assert "Permission denied" in here.attempt(command, other).stderr


@needs_root
@pytest.mark.parametrize("owner", [OWNER, ROOT])
def test_allow_other_lets_others_read_but_not_unmount(machine, owner):
    here = machine(fuse_conf="user_allow_other\n")
    here.run(SHARE, owner)
    assert here.attempt("colfs unmount mnt", STRANGER).returncode == 4
    assert here.run(READ, STRANGER) == "100000\n"


@needs_root
@pytest.mark.parametrize(
    "settings, command, advice",
    [
        ({"fuse_mode": "missing"}, MOUNT, "modprobe fuse"),
        ({"fuse_mode": "600"}, MOUNT, "may not open /dev/fuse"),
        ({"hidden": shutil.which("fusermount3")}, MOUNT, "install the fuse3 package"),
        ({}, SHARE, "user_allow_other"),
        ({}, "colfs mount data.parquet /usr/share", "no write access"),
    ],
)
def test_a_machine_that_cannot_mount_says_what_to_do(machine, settings, command, advice):
    here = machine(**settings)
    refusal = here.attempt(command)
    assert (refusal.returncode, refusal.stderr.count("\n")) == (4, 1)
    assert advice in refusal.stderr
    assert here.run("colfs cat data.parquet count") == "100000\n"


@needs_root
def test_mount_by_type(machine):
    here = machine()
    here.run("mount -t fuse.colfs -o cache=8M,allow_other data.parquet mnt", ROOT)
    assert f"cache_limit\t{8 << 20}\n" in here.run("cat mnt/.colfs/status", STRANGER)
    assert here.run("umount mnt; ls -A mnt", ROOT) == ""


@needs_root
def test_fstab_mounts_once(machine):
    here = machine()
    (here.home / "fstab").write_text(f"{here.home}/data.parquet {here.home}/mnt fuse.colfs defaults,nofail 0 0\n")
    assert here.run(f"mount -a --fstab fstab; mount -a --fstab fstab; {READ}", ROOT) == "100000\n"
    assert here.run("findmnt -no OPTIONS mnt", ROOT).startswith("ro,nosuid,nodev,")
