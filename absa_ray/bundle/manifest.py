"""`bundle.json`: all that a bundle says about its model, and the names and checksums of its other files."""

import shlex
from collections.abc import Iterable
from typing import TypedDict

from pydantic import Field

from absa_ray.bundle.migrations import FORMAT, upgrade_manifest
from absa_ray.config import Settings
from absa_ray.data.records import LabelSet, Sentence
from absa_ray.data.splits import text_hash
from absa_ray.errors import UserError, reading_stored
from absa_ray.evaluation.calibration import Calibration
from absa_ray.evaluation.metrics import StoredScores
from absa_ray.io.storage import Folder
from absa_ray.models.user_code import UntrustedCode
from absa_ray.run_config import RunConfig
from absa_ray.text.parsers import NO_PARSER

MANIFEST = "bundle.json"


class ParserInfo(Settings):
    name: str
    version: str | None

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}" if self.version and self.name != NO_PARSER else self.name


class DataInfo(Settings):
    name: str
    fingerprint: str
    languages: tuple[str, ...] = ()  # of the training texts; empty if they are not known


class StoredFile(Settings):
    name: str = Field(pattern=r"^[\w-]+\.[0-9a-f]+\.(json|safetensors|py)$")
    sha256: str


class Member(Settings):
    """One model of an ensemble. The names of its files start with `member_prefix`."""

    id: str
    config: RunConfig
    temperature: float = Field(gt=0)


class TopicCorrection(Settings):
    """What checked reviews have taught about one topic."""

    shift: tuple[float, ...] = Field(repr=False)  # added to the embedding of its name or description
    offset: float  # added to a mention's cosine with it


def member_prefix(number: int) -> str:
    return f"member-{number}-"


class Provenance(TypedDict):
    """What a reported score names about its model. An ensemble lists its members' values where they differ."""

    model: str
    version: str
    encoder: str
    parser: str
    seed: int | list[int]


class Manifest(Settings):
    format: int = FORMAT
    id: str = Field("", pattern="^[0-9a-f]*$")
    config: RunConfig
    labels: tuple[str, ...]  # those that the model can predict
    declared_labels: tuple[str, ...]  # the data's label set, of which the training split may have lacked some
    ordered: bool = False
    temperature: float = Field(gt=0)
    confidence: tuple[float, float] | None = None  # Platt's slope and intercept for an extracted aspect's confidence
    opinion_confidence: tuple[float, float] | None = None  # and for an unnamed opinion's
    extracts_unnamed: bool = False  # whether it extracts opinions about no named aspect
    topic_embedder: str | None = None  # set if it has learnt to place mentions among topics by name
    topics: dict[str, TopicCorrection] = {}  # those that it has learnt from a sheet of topics, by name
    revision: str | None = None  # the encoder's commit, if it came from the Hugging Face Hub
    parser: ParserInfo
    data: DataInfo
    scores: dict[str, StoredScores]  # by split: dev, and test once the bundle has been chosen
    run: str = ""
    members: tuple[Member, ...] = ()
    files: dict[str, StoredFile] = {}
    trained_on: str = Field("", repr=False)  # space-separated hashes of the training texts with gold labels
    taught_on: str = Field("", repr=False)  # and of those with only a teacher's pseudo-labels

    @property
    def label_set(self) -> LabelSet:
        return LabelSet(self.declared_labels, self.ordered)

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.temperature, self.confidence, self.opinion_confidence)

    def seen(self, sentences: Iterable[Sentence], *, pseudo_labelled: bool = False) -> list[bool]:
        """Tell for each sentence whether the model trained on it: with gold labels or, if asked, with pseudo-labels."""
        known = set((self.taught_on if pseudo_labelled else self.trained_on).split())
        return [text_hash(sentence) in known for sentence in sentences]

    def provenance(self) -> Provenance:
        configs = [member.config for member in self.members] or [self.config]
        encoders = (str(getattr(one.model, name)) for one in configs for name in one.model.asset_fields)
        seeds = list(dict.fromkeys(one.seed for one in configs))
        return Provenance(
            model=", ".join(dict.fromkeys(one.model.name for one in configs)),
            version=self.id,
            encoder=", ".join(dict.fromkeys(encoders)),
            parser=self.parser.title,
            seed=seeds[0] if len(seeds) == 1 else seeds,
        )


def read_manifest(folder: Folder) -> Manifest:
    try:
        stored = folder.read_json(MANIFEST)
    except FileNotFoundError:
        raise UserError(f"{folder} holds no model: {MANIFEST} is missing.") from None
    try:
        with reading_stored(f"{MANIFEST} in {folder}"):
            return Manifest.model_validate(upgrade_manifest(stored, folder))
    except UntrustedCode as error:
        copies = [name for name in folder.names() if name.endswith(f".{error.name.rpartition('@')[2]}.py")]
        raise (UntrustedCode(error.name, shlex.quote(str(folder / copies[0]))) if copies else error) from None
