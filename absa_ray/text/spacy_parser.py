"""spaCy's parsers and word vectors, and installing its models."""

import importlib
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import spacy

from absa_ray.data.records import ROOT, Word
from absa_ray.errors import UserError

_UNUSED = ["tagger", "morphologizer", "attribute_ruler", "lemmatizer", "ner", "senter"]


def require(model: str) -> None:
    if not spacy.util.is_package(model):
        raise UserError(f"spaCy's model {model} is not installed. Run: absa-ray parser install spacy:{model}")


def _load(model: str, exclude: Sequence[str]) -> spacy.Language:
    require(model)
    return spacy.load(model, exclude=exclude)


class SpacyParser:
    def __init__(self, model: str) -> None:
        self._pipeline = _load(model, _UNUSED)
        self.version = str(self._pipeline.meta["version"])
        if not self._pipeline.has_pipe("parser"):
            raise UserError(f"spaCy's model {model} has no dependency parser.")

    def parse(self, texts: Sequence[str]) -> Iterator[list[Word]]:
        with self._pipeline.memory_zone():  # without this, the vocabulary grows with every new word
            parsed = [
                [
                    Word(word.idx, word.idx + len(word), ROOT if word.head == word else word.head.i, word.dep_)
                    for word in document
                ]
                for document in self._pipeline.pipe(texts, batch_size=128)
            ]
        return iter(parsed)


def word_vectors(model: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the model's words with their vectors, the commonest first."""
    vocabulary = _load(model, [*_UNUSED, "tok2vec", "parser"]).vocab
    if not len(vocabulary.vectors):
        raise UserError(f"spaCy's model {model} has no word vectors. Use en_core_web_md or en_core_web_lg.")
    for key, row in vocabulary.vectors.key2row.items():
        yield vocabulary.strings[key], vocabulary.vectors.data[row]


def install(model: str) -> None:
    """Install a model into this Python: from conda-forge if a conda client is present, or else by `spacy download`."""
    if spacy.util.is_package(model):
        return
    client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    failures = [_from_conda_forge(client, model)] if client else []
    if all(failures):
        failures.append(_failure([sys.executable, "-m", "spacy", "download", model], "spacy download"))
    if all(failures):
        raise UserError(f"Could not install spaCy's model {model}.\n" + "\n".join(failures))
    importlib.invalidate_caches()


def _from_conda_forge(client: str, model: str) -> str:
    """Return why the model could not be installed, or nothing if it was."""
    with tempfile.TemporaryDirectory() as scratch:
        prefix, name = Path(scratch, "env"), Path(client).name
        package = f"spacy-model-{model}={'.'.join(spacy.about.__version__.split('.')[:2])}"
        command = [client, "create", "--yes", "--prefix", str(prefix), "--override-channels"]
        command += ["--channel", "conda-forge", package]
        # Only micromamba can unpack a Python package without a Python beside it.
        if failure := _failure(command + ["--no-deps"] * name.startswith("micromamba"), f"{name}, for {package},"):
            return failure
        metadata = next(prefix.rglob(f"{model}-*-info"))
        for folder in (metadata.with_name(model), metadata):
            shutil.copytree(folder, Path(sysconfig.get_path("purelib"), folder.name), dirs_exist_ok=True)
    return ""


def _failure(command: list[str], title: str) -> str:
    """Run a command. If it fails, return its last words."""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    lines = [line.strip() for line in (result.stderr.strip() or result.stdout).splitlines() if line.strip()]
    last = " ".join(lines[-1:] if "Traceback" in result.stderr else lines[-3:])
    return f"{title} ended with status {result.returncode}: {last}" if result.returncode else ""
