"""The model store: a folder that records which bundle each served name stands for.

Replicas poll the folder, so changing a model takes write access to it. The store keeps its own copy of each bundle,
so that a new replica or a rollback gets the same model even if the original has changed since.
"""

import logging
import os
import re
from collections.abc import Mapping, Sequence

from absa_ray.bundle.files import StoredBundle, find_bundle, read_bundle
from absa_ray.errors import UserError
from absa_ray.inference.predictor import Predictor
from absa_ray.io.lease import is_present, show_presence, turn
from absa_ray.io.storage import Folder, cache_folder, open_folder

log = logging.getLogger(__name__)

CATALOGUE = "catalogue.json"
_STARTED = "started.json"  # the version that each name was given at the last start
_REPLICAS = "replicas"
_STILL_REPLACED = "%s stays at version %s, a replacement for %s. To go back, run: absa-ray models replace %s %s"
_VERSIONS_KEPT = 3  # for each name, the current one included
_NAME = r"[A-Za-z0-9][\w.-]{0,63}"


def named(arguments: Sequence[str]) -> dict[str, str]:
    """Map names to models. Each argument is NAME=MODEL, or a MODEL, which is then named after its folder."""
    models: dict[str, str] = {}
    for argument in arguments:
        if (given := re.fullmatch(f"({_NAME})=(.+)", argument)) and not os.path.exists(argument):
            name, location = given.groups()
        else:
            folder = str(open_folder(argument)).rstrip("/").removesuffix("/best").rpartition("/")[2]
            name = re.sub(r"[^\w.-]+", "-", folder, flags=re.ASCII).lstrip("_.-")[:64] or "model"
            location = argument
        if name in models:
            raise UserError(f"Two models would be named {name}. Name each, as in small={argument}")
        models[name] = location
    return models


def load_and_warm_up(bundle: StoredBundle, device: str = "cpu", precision: str = "float32") -> Predictor:
    """Load a model and check it on one sentence, which also loads its parser."""
    predictor = Predictor.of(bundle, device=device, precision=precision)
    [aspect] = predictor.predict("The soup was hot.", ["soup"])["aspects"]
    if not abs(sum(aspect["scores"].values()) - 1) < 1e-3:
        raise UserError(f"The model in {bundle.origin} gives no valid scores.")
    return predictor


def _checked(name: str, location: str) -> StoredBundle:
    """Check the name and the model, and return the model's bundle. The bundle's id is the model's version."""
    if not re.fullmatch(_NAME, name, re.ASCII):
        raise UserError(f"{name!r} cannot name a model. Use letters, digits, dots, dashes and underscores.")
    bundle = read_bundle(find_bundle(location))
    load_and_warm_up(bundle)
    return bundle


class Store:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    @classmethod
    def open(cls, location: str | None, port: int) -> "Store":
        shared = os.environ.get("ABSA_RAY_STORAGE")
        return cls(open_folder(location) if location else open_folder(shared or cache_folder()) / "serving" / str(port))

    def catalogue(self) -> dict[str, list[str]]:
        """Return each name's versions, the current one last. The first name is the default model."""
        if not self.folder.has(CATALOGUE):
            raise UserError(f"No service keeps its models in {self.folder}. Give its --port or --store.")
        return dict(self.folder.read_json(CATALOGUE))

    def bundle(self, version: str) -> Folder:
        return self.folder / "bundles" / version

    def register_replica(self, replica: str) -> None:
        show_presence(self.folder / _REPLICAS, f"{replica}.json")

    def is_followed(self) -> bool:
        """Whether a replica is running on this store."""
        replicas = self.folder / _REPLICAS
        return any(is_present(replicas, name) for name in replicas.names())

    def start(self, models: Mapping[str, str]) -> list[str]:
        """Record the models that a service starts with, and return the names that it serves.

        A model that `models replace` put in place survives a restart that is given the same model as the last start.
        """
        bundles = {name: _checked(name, location) for name, location in models.items()}
        given = {name: bundle.manifest.id for name, bundle in bundles.items()}
        with turn(self.folder):
            earlier = self.catalogue() if self.folder.has(CATALOGUE) else {}
            started = self.folder.read_json(_STARTED) if self.folder.has(_STARTED) else {}
            catalogue = {}
            for name, version in given.items():
                current = earlier.get(name, [version])[-1]
                if current != version and started.get(name) == version:
                    catalogue[name] = earlier[name]
                    log.info(_STILL_REPLACED, name, current, models[name], name, models[name])
                else:
                    catalogue[name] = self._admit(bundles[name], earlier.get(name, []))
                    if current not in (version, started.get(name)):
                        log.info("%s is served from %s, as given, in place of version %s.", name, models[name], current)
            for name in (name for name in earlier if name not in given and name not in started):
                if started == given:
                    catalogue[name] = earlier[name]
                    log.info("%s is served too: `models replace` added it.", name)
                else:
                    log.info(
                        "%s is no longer served: the service was started with other models when it was added.", name
                    )
            self._commit(catalogue)
            self.folder.write_json(_STARTED, given)
            replicas = self.folder / _REPLICAS
            for name in replicas.names():
                if name.endswith(".json") and not is_present(replicas, name):
                    replicas.remove(name)
        return list(catalogue)

    def replace(self, name: str, location: str) -> str:
        self.catalogue()  # refuses a wrong store before the model is loaded
        bundle = _checked(name, location)
        with turn(self.folder):
            catalogue = self.catalogue()
            self._commit(catalogue | {name: self._admit(bundle, catalogue.get(name, []))})
        return bundle.manifest.id

    def roll_back(self, name: str) -> str:
        self.catalogue()  # refuses a wrong store before a lock is written into it
        with turn(self.folder):
            catalogue = self.catalogue()
            if len(catalogue.get(name, ())) < 2:
                raise UserError(f"{name!r} has no earlier version. The models are {', '.join(catalogue)}.")
            self._commit(catalogue | {name: catalogue[name][:-1]})
        return catalogue[name][-2]

    def _admit(self, bundle: StoredBundle, earlier: list[str]) -> list[str]:
        """Copy a bundle into the store, and return the name's versions with this one last."""
        bundle.write(self.bundle(version := bundle.manifest.id))
        return [*(other for other in earlier if other != version), version][-_VERSIONS_KEPT:]

    def _commit(self, catalogue: Mapping[str, list[str]]) -> None:
        """Write the catalogue. An unlisted bundle is deleted only by the next change: a replica may be loading it."""
        before = self.catalogue() if self.folder.has(CATALOGUE) else {}
        self.folder.write_json(CATALOGUE, catalogue)
        bundles = self.folder / "bundles"
        listed = {version for versions in (*before.values(), *catalogue.values()) for version in versions}
        for version in set(bundles.names()) - listed:
            if re.fullmatch("[0-9a-f]{12}", version):
                bundles.remove(version)
