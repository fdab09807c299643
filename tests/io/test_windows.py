"""`predict` and `analyze` under the limits of Windows, imitated in a subprocess."""

import pytest

from tests.processes import Command

AS_ON_WINDOWS = """
import os, runpy, sys
sys.modules["fcntl"] = None
import psutil

def refuse_to_move_an_open_file(event, arguments):
    if event in ("os.remove", "os.rename") and ".lock" not in str(arguments[0]):  # filelock knows Windows itself
        if os.path.abspath(arguments[0]) in [file.path for file in psutil.Process().open_files()]:
            raise PermissionError(f"{arguments[0]} is in use")

sys.addaudithook(refuse_to_move_an_open_file)
os.fsync = lambda descriptor: os.write(descriptor, b"")  # fails unless the file is open for writing
"""
COMMAND = AS_ON_WINDOWS + 'runpy.run_module("absa_ray", run_name="__main__")'
HOLD_LOCKS = (
    AS_ON_WINDOWS
    + """
from pathlib import Path
from absa_ray.io.writing import open_locked, whole_file
out = Path(sys.argv[1])
with open_locked(out.with_name(f".{out.name}.answers"), out, wait=False), whole_file(out, print):
    print("locked", flush=True)
    input()
"""
)


@pytest.fixture
def reviews(tmp_path):
    (tmp_path / "reviews.txt").write_text("The soup was terrible.\nThe waiter was great.\n")
    return tmp_path / "reviews.txt"


def test_predict_runs_and_is_not_blocked_by_the_locks_of_a_killed_command(extract_run, reviews, tmp_path):
    out = tmp_path / "out.csv"
    with Command("-c", HOLD_LOCKS, out) as first:
        first.until("locked\n")
        assert "Another command is writing" in Command("-c", HOLD_LOCKS, out).finish(status=1)
    assert len(list(tmp_path.glob(".*.lock"))) == 2
    Command("-c", COMMAND, "predict", extract_run, reviews, "--out", out).finish()
    assert "soup" in out.read_text() and not list(tmp_path.glob(".*"))


def test_analyze_runs(extract_run, parts, reviews, tmp_path):
    out = tmp_path / "out"
    Command("-c", COMMAND, "analyze", extract_run, reviews, "--embedder", parts.encoder, "--out", out).finish()
    assert "soup" in (out / "mentions.csv").read_text() and not list(out.glob(".*.lock"))
