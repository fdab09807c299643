"""The saved model: JSON and safetensors, no pickle. docs/reference.md describes the format.

`bundle.json` names the other files, which carry their checksums in their names. It is written last and in one
step, so a reader finds the previous bundle or the new one, whole, on a disk and in an object store alike.
"""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import safetensors.torch
from pydantic import Field
from torch import Tensor

from absa_ray.config import Settings, digest
from absa_ray.errors import UserError
from absa_ray.models.base import Assets, Model
from absa_ray.models.registry import model_class
from absa_ray.storage import Folder, open_folder
from absa_ray.run_config import RunConfig

FORMAT = 1
MANIFEST = "bundle.json"


class ParserInfo(Settings):
    name: str
    version: str | None


class DataInfo(Settings):
    name: str
    fingerprint: str


class StoredFile(Settings):
    name: str = Field(pattern=r"^[\w-]+\.[0-9a-f]+\.(json|safetensors)$")
    sha256: str


class Manifest(Settings):
    format: int = FORMAT
    id: str = Field("", pattern="^[0-9a-f]*$")
    config: RunConfig
    labels: tuple[str, ...]
    temperature: float = Field(gt=0)
    parser: ParserInfo
    data: DataInfo
    scores: dict[str, dict[str, Any]]  # dev, and test once the bundle has been chosen
    run: str = ""
    files: dict[str, StoredFile] = {}
    trained_on: str = Field("", repr=False)  # the training texts' hashes, between spaces

    def provenance(self) -> dict[str, Any]:
        model = self.config.model
        return {
            "model": model.name,
            "version": self.id,
            "encoder": ", ".join(str(getattr(model, name)) for name in model.asset_fields),
            "parser": " ".join(filter(None, (self.parser.name, self.parser.version))),
            "seed": self.config.seed,
        }


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    model: Model[Any, Any, Any]


def tensors_to_bytes(tensors: dict[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: value.detach().cpu().contiguous() for name, value in tensors.items()})


def save_bundle(folder: Folder, model: Model[Any, Any, Any], manifest: Manifest) -> Manifest:
    contents = {f"{name}.json": json.dumps(value).encode() for name, value in model.assets.documents.items()}
    contents["weights.safetensors"] = tensors_to_bytes(model.state_dict())
    if model.assets.tables:
        contents["tables.safetensors"] = tensors_to_bytes(model.assets.tables)
    files = {}
    for name, content in contents.items():
        checksum = hashlib.sha256(content).hexdigest()
        files[name] = StoredFile(name=name.replace(".", f".{checksum[:12]}."), sha256=checksum)
    manifest = manifest.model_copy(update={"files": files})
    decisive = manifest.model_dump(mode="json", exclude={"id", "scores", "run"})
    manifest = manifest.model_copy(update={"id": digest(decisive)})
    _commit(folder, manifest, contents.__getitem__)
    return manifest


def copy_bundle(source: Folder, target: Folder, manifest: Manifest | None = None) -> None:
    copied = manifest or read_manifest(source)
    _commit(target, copied, lambda name: _checked(source, copied.files[name]))


def _commit(folder: Folder, manifest: Manifest, content: Callable[[str], bytes]) -> None:
    for name, file in manifest.files.items():
        folder.write(file.name, content(name))
    folder.write_json(MANIFEST, manifest.model_dump(mode="json"))
    for name in set(folder.names()) - {MANIFEST, *(file.name for file in manifest.files.values())}:
        if name.count(".") == 2 and name.endswith((".json", ".safetensors", ".partial")):
            folder.remove(name)


def find_bundle(location: str | os.PathLike[str]) -> Folder:
    """A bundle's folder, or a run's, which stands for its best bundle."""
    folder = open_folder(location)
    for candidate in (folder, folder / "best"):
        if candidate.has(MANIFEST):
            return candidate
    raise UserError(f"{folder} holds no model: there is no {MANIFEST} in it or in its best/ folder.")


def read_manifest(folder: Folder) -> Manifest:
    values = folder.read_json(MANIFEST)
    if isinstance(values, dict) and values.get("format", FORMAT) != FORMAT:
        raise UserError(f"{folder} has bundle format {values['format']}; this absa-ray reads {FORMAT}. Upgrade it.")
    return Manifest.parse(values, f"{MANIFEST} in {folder} is damaged")


def _checked(folder: Folder, file: StoredFile) -> bytes:
    if not folder.has(file.name):
        raise UserError(f"The bundle {folder} is incomplete: {file.name} is missing. Copy the whole folder again.")
    content = folder.read(file.name)
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise UserError(f"The bundle {folder} is damaged: {file.name} fails its checksum. Copy it again.")
    return content


def load_bundle(folder: Folder) -> Bundle:
    manifest = read_manifest(folder)
    documents, tensors = {}, {}
    for name, file in manifest.files.items():
        stem, _, kind = name.partition(".")
        if kind == "json":
            documents[stem] = json.loads(_checked(folder, file))
        else:
            tensors[stem] = safetensors.torch.load(_checked(folder, file))
    config = manifest.config.model
    if "backend" in type(config).model_fields:  # the weights do not depend on it, and this machine may differ
        config = config.model_copy(update={"backend": "auto"})
    try:
        model = model_class(config.name)(config, manifest.labels, Assets(documents, tensors.get("tables", {})))
        model.load_state_dict(tensors["weights"])
    except (KeyError, RuntimeError) as error:
        raise UserError(f"The files of {folder} do not fit its {MANIFEST}: {str(error)[:300]}") from None
    return Bundle(manifest, model.eval())
