import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import absa_ray
from absa_ray.io.storage import open_folder
from absa_ray.serving.store import Store


@pytest.fixture
def runs(gdd_run, dmmn_run):
    return str(gdd_run), str(dmmn_run)


def served(store):
    return {
        name: absa_ray.load(store.bundle(all[-1]).location).manifest.config.model.name
        for name, all in store.catalogue().items()
    }


def test_the_same_start_keeps_replacements_and_another_does_not(runs, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    (gdd, dmmn), store = runs, Store(open_folder(tmp_path))
    store.start({"m": gdd})
    store.replace("m", dmmn)
    store.replace("added", gdd)
    for _ in range(2):
        caplog.clear()
        assert store.start({"m": gdd}) == ["m", "added"] and served(store) == {"m": "dmmn", "added": "gdd"}
        assert "a replacement for" in caplog.text and "added is served too" in caplog.text
    store.roll_back("m")
    store.start({"m": dmmn})
    assert served(store) == {"m": "dmmn"} and "added is no longer served" in caplog.text
    store.start({"m": gdd})
    assert served(store) == {"m": "gdd"}


def test_a_store_of_an_earlier_release_serves_what_is_given_and_says_so(runs, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    (store := Store(open_folder(tmp_path))).start({"m": runs[1]})
    (tmp_path / "started.json").unlink()
    store.start({"m": runs[0]})
    assert served(store) == {"m": "gdd"} and "in place of version" in caplog.text


def test_two_replaces_at_once_lose_neither(runs, tmp_path, monkeypatch):
    (store := Store(open_folder(tmp_path))).start({"m": runs[0]})
    both_have_read, commit = threading.Barrier(2), Store._commit

    def late(self, catalogue):
        with suppress(threading.BrokenBarrierError):  # the second cannot read before the first has written
            both_have_read.wait(1)
        commit(self, catalogue)

    monkeypatch.setattr(Store, "_commit", late)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(store.replace, "ab", runs))
    assert served(store) == {"m": "gdd", "a": "gdd", "b": "dmmn"}
