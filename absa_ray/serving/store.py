"""Which bundle each name stands for. Replicas follow this folder; only who can write to it can change a model.

It keeps its own copy of each bundle, so a new replica or a rollback gets the very same model even after the
run that it came from has moved on.
"""

import os
import re
from collections.abc import Mapping, Sequence

from absa_ray.errors import UserError
from absa_ray.inference.bundle import StoredBundle, find_bundle, read_bundle
from absa_ray.inference.predictor import Predictor
from absa_ray.storage import Folder, cache_folder, open_folder

CATALOGUE = "catalogue.json"
_VERSIONS_KEPT = 3  # for each name, the current one included
_NAME = r"[A-Za-z0-9][\w.-]{0,63}"


def named(arguments: Sequence[str]) -> dict[str, str]:
    """Each is NAME=MODEL, or a MODEL that is named after its folder."""
    models: dict[str, str] = {}
    for argument in arguments:
        if (given := re.fullmatch(f"({_NAME})=(.+)", argument)) and not os.path.exists(argument):
            name, location = given.groups()
        else:
            folder = str(open_folder(argument)).rstrip("/").removesuffix("/best").rpartition("/")[2]
            name, location = (
                re.sub(r"[^\w.-]+", "-", folder, flags=re.ASCII).lstrip("_.-")[:64] or "model",
                argument,
            )
        if name in models:
            raise UserError(f"Two models would be named {name}. Name each, as in small={argument}")
        models[name] = location
    return models


def warmed(bundle: StoredBundle, device: str = "cpu", precision: str = "float32") -> Predictor:
    """Loaded, and proved on a sentence: that also loads the parser."""
    predictor = Predictor.of(bundle, device=device, precision=precision)
    [aspect] = predictor.predict("The soup was hot.", ["soup"])["aspects"]
    if not abs(sum(aspect["scores"].values()) - 1) < 1e-3:
        raise UserError(f"The model in {bundle.origin} gives no valid scores.")
    return predictor


class Store:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    @classmethod
    def open(cls, location: str | None, port: int) -> "Store":
        shared = os.environ.get("ABSA_RAY_STORAGE")
        return cls(open_folder(location) if location else open_folder(shared or cache_folder()) / "serving" / str(port))

    def catalogue(self) -> dict[str, list[str]]:
        """Each name's versions, the current one last. The first name is the default model."""
        if not self.folder.has(CATALOGUE):
            raise UserError(f"No service keeps its models in {self.folder}. Give its --port or --store.")
        return dict(self.folder.read_json(CATALOGUE))

    def bundle(self, version: str) -> Folder:
        return self.folder / "bundles" / version

    def start(self, models: Mapping[str, str]) -> None:
        """Serve exactly these. Earlier versions of the same names can still be rolled back to."""
        earlier = self.catalogue() if self.folder.has(CATALOGUE) else {}
        self._commit({name: self._admit(name, location, earlier) for name, location in models.items()})

    def replace(self, name: str, location: str) -> str:
        versions = self._admit(name, location, self.catalogue())
        self._commit(self.catalogue() | {name: versions})
        return versions[-1]

    def roll_back(self, name: str) -> str:
        catalogue = self.catalogue()
        if len(catalogue.get(name, ())) < 2:
            raise UserError(f"{name!r} has no earlier version. The models are {', '.join(catalogue)}.")
        self._commit(catalogue | {name: catalogue[name][:-1]})
        return catalogue[name][-2]

    def _admit(self, name: str, location: str, catalogue: Mapping[str, list[str]]) -> list[str]:
        if not re.fullmatch(_NAME, name, re.ASCII):
            raise UserError(f"{name!r} cannot name a model. Use letters, digits, dots, dashes and underscores.")
        bundle = read_bundle(find_bundle(location))
        manifest = warmed(bundle).manifest
        bundle.write(self.bundle(manifest.id))
        earlier = [version for version in catalogue.get(name, ()) if version != manifest.id]
        return [*earlier, manifest.id][-_VERSIONS_KEPT:]

    def _commit(self, catalogue: Mapping[str, list[str]]) -> None:
        """Bundles go one change after they were last listed: a replica may still be loading one."""
        before = self.catalogue() if self.folder.has(CATALOGUE) else {}
        self.folder.write_json(CATALOGUE, catalogue)
        bundles = self.folder / "bundles"
        listed = {version for versions in (*before.values(), *catalogue.values()) for version in versions}
        for version in set(bundles.names()) - listed:
            if re.fullmatch("[0-9a-f]{12}", version):
                bundles.remove(version)
