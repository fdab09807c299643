"""A lease held on another machine, whose process cannot be looked up."""

import threading
import time

import pytest

from absa_ray.errors import UserError
from absa_ray.io.lease import LEASE, lease
from absa_ray.io.storage import open_folder


def hold(out):
    out.write_json(LEASE, {"host": "another-pod", "pid": 1, "started": 0, "renewed": time.time()})


def test_a_jobs_retry_takes_over_from_the_attempt_that_died(tmp_path, monkeypatch):
    monkeypatch.setattr("absa_ray.io.lease._EXPIRY_SECONDS", 1)
    hold(out := open_folder(tmp_path))
    with lease(out):
        assert out.read_json(LEASE)["host"] != "another-pod"
    assert not out.has(LEASE)


def test_a_lease_that_is_renewed_is_respected(tmp_path):
    hold(out := open_folder(tmp_path))
    threading.Timer(0.5, hold, [out]).start()
    with pytest.raises(UserError, match=r"still running.*another-pod"), lease(out):
        pass
    assert out.read_json(LEASE)["host"] == "another-pod"
