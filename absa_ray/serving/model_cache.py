"""The models that one replica holds. A new version is loaded and warmed up while the old one still serves."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from absa_ray.bundle.files import read_bundle
from absa_ray.inference.predictor import Predictor
from absa_ray.serving.store import Store, load_and_warm_up

log = logging.getLogger(__name__)

_POLL_SECONDS, _RETRY_SECONDS = 0.5, 15


class ModelCache:
    def __init__(self, store: Store, device: str, precision: str) -> None:
        self.store, self.device, self.precision = store, device, precision
        self.models: dict[str, Predictor] = {}  # replaced whole, never changed: requests read it without a lock
        self.fault: str | None = None  # why the last refresh failed
        self.refresh()

    def refresh(self) -> None:
        """Load the versions that the store lists as current, and drop all others."""
        loaded = {predictor.manifest.id: predictor for predictor in self.models.values()}
        wanted = {name: versions[-1] for name, versions in self.store.catalogue().items()}
        for version in set(wanted.values()) - loaded.keys():
            # Load on a short-lived thread, so that its OpenMP threads end with it. While a second set of those exists,
            # the model's threads sleep between operations, and waking them slows every request.
            with ThreadPoolExecutor(1) as loader:
                bundle = read_bundle(self.store.bundle(version))
                loaded[version] = loader.submit(load_and_warm_up, bundle, self.device, self.precision).result()
        self.models, self.fault = {name: loaded[version] for name, version in wanted.items()}, None

    def follow(self, replica: str) -> None:
        """Register with the store, and keep refreshing from it in the background."""
        self.store.register_replica(replica)
        threading.Thread(target=self._poll, daemon=True).start()

    def _poll(self) -> None:
        while True:
            time.sleep(_RETRY_SECONDS if self.fault else _POLL_SECONDS)
            try:
                self.refresh()
            except Exception as error:  # after any error, the loaded models keep serving
                self.fault = str(error)
                log.warning("Keeping the current models: %s", error)
