"""Files and folders that appear whole, and the receipt that tells a command's files from the user's."""

import errno
import json
import threading
from pathlib import Path

import pytest

from absa_ray.errors import UserError
from absa_ray.io.lease import lease
from absa_ray.io.output_folder import OutputFolder
from absa_ray.io.storage import cache_folder, local_path, open_folder
from absa_ray.io.writing import whole_file
from tests.processes import Command, wait_for

HALF_WRITTEN = """
import sys
from absa_ray.io.output_folder import OutputFolder
from absa_ray.io.storage import open_folder
with OutputFolder(open_folder(sys.argv[1]), "test").draft() as draft:
    (draft / "weights").write_text("half")
    print("writing", flush=True)
    input()
"""


def tree(folder):
    """Every file's content, and None for every folder."""
    return {str(one.relative_to(folder)): one.read_text() if one.is_file() else None for one in folder.rglob("*")}


def write(out, **contents):
    with OutputFolder(open_folder(out), "test").draft() as draft:
        for name, content in contents.items():
            (draft / name).write_text(content)


def test_a_path_is_absolute_without_a_tilde_and_no_uri(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("ABSA_RAY_CACHE", "~/cache")
    monkeypatch.chdir(tmp_path)
    assert cache_folder() == tmp_path / "home/cache" and local_path("~$lock.xlsx", "") == tmp_path / "~$lock.xlsx"
    assert local_path("C:/reviews.csv", "").name == "reviews.csv"
    for uri in ("s3://bucket/a", Path("s3://bucket/a")):
        with pytest.raises(UserError, match="--out must be a local path"):
            local_path(uri, "--out")


@pytest.mark.parametrize("existing", [False, True])
def test_a_second_writer_waits_for_the_first_and_clears_its_draft_once_it_is_killed(tmp_path, caplog, existing):
    caplog.set_level("INFO", "absa_ray")
    out = tmp_path / "out"
    if existing:
        out.mkdir()

    with Command("-c", HALF_WRITTEN, out) as first:
        first.until("writing")
        (thread := threading.Thread(target=write, args=[out], kwargs={"other": "whole"})).start()
        wait_for(lambda: "Waiting for another command" in caplog.text or not thread.is_alive())
        assert "half" in tree(tmp_path).values() and out.exists() == existing and not list(out.glob("[!.]*"))
    thread.join()
    assert tree(tmp_path).keys() == {"out", "out/other", "out/.test-receipt.json"}


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "full"), Exception("I/O error: No space left on device (os error 28)")]
)
def test_a_full_disk_is_the_users_error_and_leaves_what_was_there(tmp_path, error):
    write(tmp_path / "old", a="1")
    (tmp_path / "file").write_text("1")
    before, drafts = tree(tmp_path), [OutputFolder(open_folder(tmp_path / n), "test").draft() for n in ("old", "new")]
    for writing in (*drafts, whole_file(tmp_path / "file", lambda: None)):
        with pytest.raises(UserError, match="No space left on device"), writing as draft:
            (draft / "a" if draft.is_dir() else draft).write_text("half")
            raise error
    assert tree(tmp_path) == before


def test_a_command_replaces_and_removes_only_what_it_wrote(tmp_path):
    write(tmp_path, again="1", dropped="1", edited="1")
    (tmp_path / "edited").write_text("mine")
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, again="2")
    before = tree(tmp_path)
    assert [before.get(name) for name in ("again", "dropped", "edited", "notes")] == ["2", None, "mine", "mine"]
    with pytest.raises(UserError, match="notes was not written by `test`"):
        write(tmp_path, again="3", notes="3")
    assert tree(tmp_path) == before
    (tmp_path / "again").write_text("mine")
    with pytest.raises(UserError, match="again has changed since"):
        write(tmp_path, again="3")


def test_a_command_that_is_stopped_between_two_files_can_run_again(tmp_path, monkeypatch):
    write(tmp_path, a="1", b="1")
    replace = Path.replace

    def stop_at_b(self, target):
        if target == tmp_path / "b":
            raise KeyboardInterrupt
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stop_at_b)
        write(tmp_path, a="2", b="2")
    assert (tree(tmp_path)["a"], tree(tmp_path)["b"]) == ("2", "1")
    write(tmp_path, a="3", b="3")
    assert (tree(tmp_path)["a"], tree(tmp_path)["b"]) == ("3", "3")


def test_a_receipt_has_nothing_outside_its_folder_removed(tmp_path):
    write(out := tmp_path / "out", a="1")
    (out / "a").rename(tmp_path / "mine")
    receipt = out / ".test-receipt.json"
    receipt.write_text(json.dumps({"../mine": json.loads(receipt.read_text())["a"]}))
    write(out, b="2")
    assert (tmp_path / "mine").exists()


def test_a_bucket_is_written_beside_a_running_experiment_and_keeps_a_users_file(bucket):
    out = open_folder(uri := bucket("written"))
    with lease(out):
        write(uri, again="1", dropped="1")
    out.write("notes", b"mine")
    write(uri, again="2")
    with pytest.raises(UserError, match="notes was not written"):
        write(uri, notes="2")
    assert out.names() == [".test-receipt.json", "again", "notes"] and out.read("again") == b"2"
