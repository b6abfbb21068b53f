import errno
import os
import stat
import sys
from pathlib import PureWindowsPath

import pytest

from foretell.base.errors import ForetellError
from foretell.base.files import replacing, sqlite_uri


def save(path):
    with replacing(path) as file:
        file.write(b"new")
    return path.read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not sync a folder with fsync")
def test_a_file_system_need_not_sync_folders_but_must_not_fail(tmp_path, monkeypatch):
    def fsync(handle):
        if stat.S_ISDIR(os.fstat(handle).st_mode):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    code = errno.EINVAL
    assert save(tmp_path / "a") == b"new"
    code = errno.EIO
    with pytest.raises(ForetellError, match="Cannot write"):
        save(tmp_path / "a")


def test_macos_is_asked_to_flush_the_drive(tmp_path, monkeypatch):
    fcntl, calls = pytest.importorskip("fcntl"), []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: calls.append(command))
    assert (save(tmp_path / "a"), calls) == (b"new", [51, 51])


def test_windows_paths_give_uris_without_a_host():
    assert sqlite_uri(PureWindowsPath(r"\\server\share\a b?.db"), "ro") == "file:////server/share/a%20b%3F.db?mode=ro"
    assert sqlite_uri(PureWindowsPath(r"C:\a.db"), "rw") == "file:///C:/a.db?mode=rw"
