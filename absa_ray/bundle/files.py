"""Write and read a bundle, the saved model: JSON and safetensors, no pickle. docs/reference.md describes the format.

`bundle.json` names the other files, which carry their checksums in their names. It is written last and in one
step, and a reader that misses a file reads `bundle.json` again. So a reader gets the previous bundle or the new one,
whole, on a disk and in an object store alike.
"""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import safetensors.torch
from torch import Tensor

from absa_ray.bundle.card import CARD, write_card
from absa_ray.bundle.manifest import MANIFEST, Manifest, StoredFile, member_prefix, read_manifest
from absa_ray.config import digest
from absa_ray.data.records import UNNAMED
from absa_ray.errors import UserError
from absa_ray.io.storage import Folder, open_folder
from absa_ray.models.base import Assets, Model, ModelConfig
from absa_ray.models.ensemble import ensemble_of
from absa_ray.models.registry import model_class
from absa_ray.models.user_code import model_file
from absa_ray.run_config import PinnedModel

_READ_ATTEMPTS = 3  # while the manifest looks unchanged: the bundle may have been replaced and put back in between
_NAME_WITH_CHECKSUM = re.compile(r"[\w-]+\.([0-9a-f]{12})\.(json|safetensors|py)")
_UNFINISHED = re.compile(r"\.[0-9a-f]{32}\.partial")  # what a killed `Folder.write` leaves


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    model: Model[Any, Any, Any]


@dataclass(frozen=True)
class StoredBundle:
    """One version of a bundle, as bytes whose checksums have been verified."""

    manifest: Manifest
    contents: dict[str, bytes]  # under the keys of `manifest.files`
    origin: str  # names the bundle in messages

    def write(self, folder: Folder, selection: str = "") -> None:
        """Replace the folder's bundle, and leave its other files. `selection` goes to the model card."""
        files, previous = self.manifest.files, _listed_files(folder)
        for name, file in files.items():
            folder.write(file.name, self.contents[name])
        write_card(folder, self.manifest, selection)
        folder.write_json(MANIFEST, self.manifest.model_dump(mode="json"))
        for name in set(folder.names()) - {file.name for file in files.values()}:
            if name in previous or is_leftover(folder, name):
                folder.remove(name)

    def assets(self, prefix: str = "") -> Assets:
        """Return the assets of the model whose files start with `prefix`. All of its weights count as pretrained."""
        documents, tensors = {}, {}
        for name, content in self.contents.items():
            stem, _, kind = name.removeprefix(prefix).partition(".")
            if name.startswith(prefix) and kind == "json":
                documents[stem] = json.loads(content)
            elif name.startswith(prefix) and kind == "safetensors":
                tensors[stem] = safetensors.torch.load(content)
        return Assets(documents, tensors.get("tables", {}), tensors.get("weights", {}))

    def load(self) -> Bundle:
        if not (members := self.manifest.members):
            return Bundle(self.manifest, self._model(self.manifest.config.model, ""))
        models = [self._model(one.config.model, member_prefix(at)) for at, one in enumerate(members)]
        return Bundle(self.manifest, ensemble_of(models, [one.temperature for one in members]).eval())

    def _model(self, config: ModelConfig, prefix: str) -> Model[Any, Any, Any]:
        if "backend" in type(config).model_fields:  # both backends give the same output, and DGL is slow to import
            config = config.model_copy(update={"backend": "torch"})
        assets = self.assets(prefix)
        try:
            model = model_class(config.name)(config, self.manifest.labels, replace(assets, pretrained={}))
            model.load_state_dict(assets.pretrained)
        except (KeyError, RuntimeError) as error:
            raise UserError(f"The files of {self.origin} do not fit its {MANIFEST}: {str(error)[:300]}") from None
        return model.eval()


def tensors_to_bytes(tensors: dict[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: value.detach().cpu().contiguous() for name, value in tensors.items()})


def save_bundle(folder: Folder, model: Model[Any, Any, Any], manifest: Manifest) -> Manifest:
    contents = {f"{name}.json": json.dumps(value).encode() for name, value in model.assets.documents.items()}
    contents["weights.safetensors"] = tensors_to_bytes(model.state_dict())
    if model.assets.tables:
        contents["tables.safetensors"] = tensors_to_bytes(model.assets.tables)
    if file := model_file(model.config.name):  # a copy for the user to read. It is never run from here
        contents["code.py"] = file.content
    learnt = {"extracts_unnamed": UNNAMED in model.marks, "topic_embedder": model.topic_embedder}
    bundle = sealed(manifest.model_copy(update=learnt), contents, str(folder))
    bundle.write(folder)
    return bundle.manifest


def remove_bundle(folder: Folder) -> None:
    """Delete the files that saving a bundle wrote, and no other."""
    if not (names := folder.names()):
        return
    listed = _listed_files(folder)
    folder.remove(MANIFEST)  # first, so that an interruption leaves no model that seems whole
    for name in names:
        if name == CARD or name in listed or is_leftover(folder, name):
            folder.remove(name)


def _listed_files(folder: Folder) -> set[str]:
    with suppress(UserError):
        return {file.name for file in read_manifest(folder).files.values()}
    return set()


def is_leftover(folder: Folder, name: str) -> bool:
    """Tell whether a save wrote this file. A user's `eval.202601311200.json` has such a name, but not the checksum."""
    if match := _NAME_WITH_CHECKSUM.fullmatch(name):
        with suppress(OSError):
            return hashlib.sha256(folder.read(name)).hexdigest().startswith(match[1])
    return bool(_UNFINISHED.fullmatch(name))


def sealed(manifest: Manifest, contents: dict[str, bytes], origin: str) -> StoredBundle:
    """Complete a manifest with the checksums of `contents` and the id that follows from them."""
    files = {}
    for name, content in contents.items():
        checksum = hashlib.sha256(content).hexdigest()
        files[name] = StoredFile(name=name.replace(".", f".{checksum[:12]}."), sha256=checksum)
    manifest = manifest.model_copy(update={"files": files})
    identifying = manifest.model_dump(mode="json", exclude={"id", "scores", "run"})
    return StoredBundle(manifest.model_copy(update={"id": digest(identifying)}), contents, origin)


def find_bundle(location: str | os.PathLike[str]) -> Folder:
    """Return `location` if it is a bundle, and its `best/` if it is an output folder."""
    folder = open_folder(location)
    for candidate in (folder, folder / "best"):
        if candidate.has(MANIFEST):
            return candidate
    raise UserError(f"{folder} holds no model: there is no {MANIFEST} in it or in its best/ folder.")


def _read_verified(folder: Folder, file: StoredFile) -> bytes:
    try:
        content = folder.read(file.name)
    except FileNotFoundError:
        raise UserError(
            f"The bundle {folder} is incomplete: {file.name} is missing. Copy the whole folder again."
        ) from None
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise UserError(f"The bundle {folder} is damaged: {file.name} fails its checksum. Copy it again.")
    return content


def read_bundle(folder: Folder) -> StoredBundle:
    manifest, failures = read_manifest(folder), 0
    found: dict[StoredFile, bytes] = {}
    while True:
        try:
            for file in manifest.files.values():
                if file not in found:
                    found[file] = _read_verified(folder, file)
            return StoredBundle(manifest, {name: found[file] for name, file in manifest.files.items()}, str(folder))
        except UserError:
            tried, manifest = manifest, read_manifest(folder)
            failures = failures + 1 if manifest.files == tried.files else 0
            if failures == _READ_ATTEMPTS:
                raise


def read_pinned(pinned: PinnedModel) -> StoredBundle:
    """Read a parent or a teacher, and check that it is still the model that the experiment named."""
    bundle = read_bundle(find_bundle(pinned.model))
    if bundle.manifest.id != pinned.id:
        raise UserError(f"The model in {pinned.model} was replaced while this command ran.")
    return bundle
