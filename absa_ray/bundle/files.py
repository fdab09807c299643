"""The saved model: JSON and safetensors, no pickle. docs/reference.md describes the format.

`bundle.json` names the other files, which carry their checksums in their names. It is written last and in one
step, and a reader that misses a file looks at it again. So a reader gets the previous bundle or the new one,
whole, on a disk and in an object store alike.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import safetensors.torch
from pydantic import Field
from torch import Tensor

from absa_ray.bundle.card import CARD, write_card
from absa_ray.config import Settings, digest
from absa_ray.data.records import LABELS, LabelSet, Sentence
from absa_ray.data.splits import text_hash
from absa_ray.errors import UserError
from absa_ray.io.storage import Folder, open_folder
from absa_ray.models.base import Assets, Model, ModelConfig
from absa_ray.models.ensemble import ensemble_of
from absa_ray.models.registry import model_class
from absa_ray.run_config import PinnedModel, RunConfig
from absa_ray.text.parsers import NO_PARSER

FORMAT = 4
MANIFEST = "bundle.json"
_READS = 3  # under one manifest: it may have been replaced and put back in between
_ADDRESSED = re.compile(r"[\w-]+\.([0-9a-f]{12})\.(json|safetensors)")
_UNFINISHED = re.compile(r"\.[0-9a-f]{32}\.partial")  # what a killed `Folder.write` leaves


class ParserInfo(Settings):
    name: str
    version: str | None

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}" if self.version and self.name != NO_PARSER else self.name


class DataInfo(Settings):
    name: str
    fingerprint: str
    languages: tuple[str, ...] = ()  # of the training texts; unknown before format 3


class StoredFile(Settings):
    name: str = Field(pattern=r"^[\w-]+\.[0-9a-f]+\.(json|safetensors)$")
    sha256: str


class Member(Settings):
    """Of an ensemble. The names of its files start with `member_prefix`."""

    id: str
    config: RunConfig
    temperature: float = Field(gt=0)


def member_prefix(number: int) -> str:
    return f"member-{number}-"


class Manifest(Settings):
    format: int = FORMAT
    id: str = Field("", pattern="^[0-9a-f]*$")
    config: RunConfig
    labels: tuple[str, ...]
    declared_labels: tuple[str, ...] = LABELS  # its data may have lacked some
    ordered: bool = False
    temperature: float = Field(gt=0)
    confidence: tuple[float, float] | None = None  # the scale of found aspects' probabilities
    parser: ParserInfo
    data: DataInfo
    scores: dict[str, dict[str, Any]]  # dev, and test once the bundle has been chosen
    run: str = ""
    members: tuple[Member, ...] = ()
    files: dict[str, StoredFile] = {}
    trained_on: str = Field("", repr=False)  # the training texts' hashes, between spaces
    taught_on: str = Field("", repr=False)  # likewise of those that had only a teacher's labels

    @property
    def label_set(self) -> LabelSet:
        return LabelSet(self.declared_labels, self.ordered)

    def seen(self, sentences: Iterable[Sentence], *, pseudo_labelled: bool = False) -> list[bool]:
        """Whether it was trained on each with gold labels, or else with a teacher's."""
        known = set((self.taught_on if pseudo_labelled else self.trained_on).split())
        return [text_hash(sentence) in known for sentence in sentences]

    def provenance(self) -> dict[str, Any]:
        """An ensemble lists its members' facts, where they differ."""
        configs = [member.config for member in self.members] or [self.config]
        encoders = (str(getattr(one.model, name)) for one in configs for name in one.model.asset_fields)
        seeds = list(dict.fromkeys(one.seed for one in configs))
        return {
            "model": ", ".join(dict.fromkeys(one.model.name for one in configs)),
            "version": self.id,
            "encoder": ", ".join(dict.fromkeys(encoders)),
            "parser": self.parser.title,
            "seed": seeds[0] if len(seeds) == 1 else seeds,
        }


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    model: Model[Any, Any, Any]


@dataclass(frozen=True)
class StoredBundle:
    """One version of a bundle, as checked bytes."""

    manifest: Manifest
    contents: dict[str, bytes]  # under the keys of `manifest.files`
    origin: str

    def write(self, folder: Folder, selection: str = "") -> None:
        """Replace the folder's bundle, and leave its other files. `selection` is for the model card alone."""
        files, previous = self.manifest.files, _listed_files(folder)
        for name, file in files.items():
            folder.write(file.name, self.contents[name])
        write_card(folder, self.manifest, selection)
        folder.write_json(MANIFEST, self.manifest.model_dump(mode="json"))
        for name in set(folder.names()) - {file.name for file in files.values()}:
            if name in previous or is_leftover(folder, name):
                folder.remove(name)

    def assets(self, prefix: str = "") -> Assets:
        """With all its weights as the pretrained ones."""
        documents, tensors = {}, {}
        for name, content in self.contents.items():
            stem, _, kind = name.removeprefix(prefix).partition(".")
            if name.startswith(prefix) and kind == "json":
                documents[stem] = json.loads(content)
            elif name.startswith(prefix):
                tensors[stem] = safetensors.torch.load(content)
        return Assets(documents, tensors.get("tables", {}), tensors.get("weights", {}))

    def load(self) -> Bundle:
        if not (members := self.manifest.members):
            return Bundle(self.manifest, self._model(self.manifest.config.model, ""))
        models = [self._model(one.config.model, member_prefix(at)) for at, one in enumerate(members)]
        return Bundle(self.manifest, ensemble_of(models, [one.temperature for one in members]).eval())

    def _model(self, config: ModelConfig, prefix: str) -> Model[Any, Any, Any]:
        if "backend" in type(config).model_fields:  # they agree, and DGL takes longer to import than many a prediction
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
    bundle = sealed(manifest, contents, str(folder))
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
    """Whether an interrupted save left it. The checksum decides: a user's `eval.202601311200.json` looks the same."""
    if match := _ADDRESSED.fullmatch(name):
        with suppress(OSError):
            return hashlib.sha256(folder.read(name)).hexdigest().startswith(match[1])
    return bool(_UNFINISHED.fullmatch(name))


def sealed(manifest: Manifest, contents: dict[str, bytes], origin: str) -> StoredBundle:
    """With its files' checksums and its id."""
    files = {}
    for name, content in contents.items():
        checksum = hashlib.sha256(content).hexdigest()
        files[name] = StoredFile(name=name.replace(".", f".{checksum[:12]}."), sha256=checksum)
    manifest = manifest.model_copy(update={"files": files})
    decisive = manifest.model_dump(mode="json", exclude={"id", "scores", "run"})
    return StoredBundle(manifest.model_copy(update={"id": digest(decisive)}), contents, origin)


def find_bundle(location: str | os.PathLike[str]) -> Folder:
    """A bundle's folder, or a run's, which stands for its best bundle."""
    folder = open_folder(location)
    for candidate in (folder, folder / "best"):
        if candidate.has(MANIFEST):
            return candidate
    raise UserError(f"{folder} holds no model: there is no {MANIFEST} in it or in its best/ folder.")


def read_manifest(folder: Folder) -> Manifest:
    try:
        values = folder.read_json(MANIFEST)
    except FileNotFoundError:
        raise UserError(f"{folder} holds no model: {MANIFEST} is missing.") from None
    if isinstance(values, dict) and values.get("format", FORMAT) not in range(1, FORMAT + 1):
        raise UserError(f"{folder} has bundle format {values['format']}; this absa-ray reads 1-{FORMAT}. Upgrade it.")
    return Manifest.parse(values, f"{MANIFEST} in {folder} is damaged")


def _checked(folder: Folder, file: StoredFile) -> bytes:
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
                    found[file] = _checked(folder, file)
            return StoredBundle(manifest, {name: found[file] for name, file in manifest.files.items()}, str(folder))
        except UserError:
            tried, manifest = manifest, read_manifest(folder)
            failures = failures + 1 if manifest.files == tried.files else 0
            if failures == _READS:
                raise


def read_pinned(source: PinnedModel) -> StoredBundle:
    bundle = read_bundle(find_bundle(source.model))
    if bundle.manifest.id != source.id:
        raise UserError(f"The model in {source.model} was replaced while this command ran.")
    return bundle
