"""Pool several data sets. Each is split as it would be alone, so that its scores compare with runs on it alone."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from absa_ray.config import digest
from absa_ray.data.dataset import BUILT_IN, TEST_ONLY, Dataset, ReadOptions, SplitConfig, Splits, read_dataset
from absa_ray.data.labelled import LabelledFile
from absa_ray.data.problems import Problem
from absa_ray.data.records import Sentence
from absa_ray.errors import UserError


@dataclass(frozen=True)
class Pool:
    parts: tuple[Dataset, ...]

    @property
    def name(self) -> str:
        return "+".join(part.name for part in self.parts)

    @property
    def files(self) -> dict[str, LabelledFile]:
        return {f"{part.name} {split}": file for part in self.parts for split, file in part.files.items()}

    @property
    def problems(self) -> list[Problem]:
        return [problem for part in self.parts for problem in part.problems]

    @property
    def sentences(self) -> list[Sentence]:
        return [sentence for part in self.parts for sentence in part.sentences]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the parts' contents and names. Names count, since stored scores are filed under them."""
        return digest([[part.name, part.fingerprint] for part in self.parts])

    def for_classification(self) -> "Pool":
        return Pool(tuple(part.for_classification() for part in self.parts))

    def require_valid(self, *, skip_invalid: bool) -> None:
        for part in self.parts:
            part.require_valid(skip_invalid=skip_invalid)

    def split(self, config: SplitConfig) -> Splits:
        own = {part.name: part.split_as_given(config) for part in self.parts if part.can_train}
        if not own:
            raise UserError(f"{self.name} {TEST_ONLY}")
        test = [one for part in self.parts for one in (own[part.name].test if part.name in own else part.test)]
        folds = []
        for pairs in zip(*(splits.folds for splits in own.values())):  # one fold's (train, dev) of every part
            trains, devs = zip(*pairs)
            folds.append((list(chain(*trains)), list(chain(*devs))))
        return Splits(folds, test).without_leaks(self.name)


Data = Dataset | Pool


def parts_of(data: Data) -> tuple[Dataset, ...]:
    return data.parts if isinstance(data, Pool) else (data,)


def separate(sources: str | Sequence[str]) -> list[str]:
    """Split A+B into the names of two data sets, unless a file or folder has that very name."""
    return [
        name
        for source in ([sources] if isinstance(sources, str) else sources)
        for name in ([source] if Path(source).expanduser().exists() else source.split("+"))
    ]


def absolute_paths(sources: str | Sequence[str]) -> str | list[str]:
    """Return the same sources with absolute paths, so that they do not depend on the current folder."""
    names = [name if name in BUILT_IN else os.path.abspath(Path(name).expanduser()) for name in separate(sources)]
    return names[0] if len(names) == 1 else names


def read_data(sources: str | Sequence[str], options: ReadOptions | None = None) -> Data:
    """Read one data set, or several as a pool in which each sentence names its data set."""
    sources = separate(sources)
    if len(sources) == 1:
        return read_dataset(sources[0], options)
    for_built_in = options and ReadOptions(label_set=options.label_set)
    parts = [read_dataset(source, for_built_in if source in BUILT_IN else options) for source in sources]
    seen: dict[str, str] = {}
    for source, part in zip(sources, parts):
        for key, same in ((part.fingerprint, "content"), (f"/{part.name}", "name")):
            if key in seen:
                raise UserError(f"{seen[key]} and {source} have the same {same}. Remove or rename one of them.")
            seen[key] = source
    return Pool(tuple(map(_with_source, parts)))


def _with_source(dataset: Dataset) -> Dataset:
    files = {
        split: replace(file, sentences=[replace(sentence, source=dataset.name) for sentence in file.sentences])
        for split, file in dataset.files.items()
    }
    return replace(dataset, files=files)
