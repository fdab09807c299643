"""Read, check and split a data set: a benchmark, the bundled sample, a file or a folder."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pydantic import Field

from absa_ray.config import Settings, digest
from absa_ray.data import benchmarks, labels
from absa_ray.data.coverage import partly_labelled
from absa_ray.data.labelled import PARTLY_LABELLED, UNREAD_MARKS, LabelledFile, collect
from absa_ray.data.problems import Problem, count_by_kind, counted
from absa_ray.data.readers import read_rows
from absa_ray.data.readers.rows import Columns, Row
from absa_ray.data.records import USUAL_LABELS, LabelSet, Sentence, gold_labels
from absa_ray.data.splits import Division, hold_out, k_folds, text_key, without
from absa_ray.errors import UserError

log = logging.getLogger(__name__)

SAMPLE = Path(__file__).parent / "sample" / "reviews.jsonl"
WHOLE = "all"  # the name of a single file's only split
BUILT_IN = ("sample", *benchmarks.BENCHMARKS)
TEST_ONLY = "has no training split, so it can only be used with `absa-ray evaluate`."

_COPIES = (".inference", ".atepc")  # PyABSA writes copies of a file, with such a suffix added to its name
_SPLIT_WORDS = {
    "train": {"train", "training"},
    "dev": {"dev", "val", "valid", "validation"},
    "test": {"test", "testing"},
}


class SplitConfig(Settings):
    seed: int = 0
    dev_fraction: float = Field(0.1, gt=0, lt=1)
    test_fraction: float = Field(0.1, gt=0, lt=1)  # used only if the data is a single file
    folds: int = Field(1, ge=1)  # above 1, cross-validate over train and dev together
    train_on_dev: bool = False  # the saved model learns from train and dev together


@dataclass(frozen=True)
class ReadOptions:
    columns: str | None = None
    labels: str | None = None
    label_set: LabelSet = USUAL_LABELS
    columns_option: str = "--columns"  # the option that gave `columns`, for messages


@dataclass(frozen=True)
class Splits:
    """A run's data. `folds` has one (train, dev) pair per fold; `train_on_dev` adds a last pair with no dev."""

    folds: list[Division]
    test: list[Sentence]
    left_out: int = 0  # how many texts were removed from train or dev because a held-out split has them too
    pseudo_labelled: Sequence[Sentence] = ()  # texts labelled by a teacher, which join every fold's training data

    @property
    def dev(self) -> list[Sentence]:
        return [sentence for _, dev in self.folds for sentence in dev]

    @property
    def saved_fold(self) -> int:
        """The index of the fold whose model is saved."""
        return 0 if self.folds[-1][1] else len(self.folds) - 1

    @property
    def label_set(self) -> LabelSet:
        return self.folds[0][0][0].label_set

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that occur outside the test split, in the label set's order."""
        train, dev = self.folds[0]
        found = set(gold_labels([*train, *dev, *self.pseudo_labelled]))
        return tuple(label for label in self.label_set.names if label in found)

    def without_leaks(self, name: str) -> "Splits":
        """Remove the test texts from train and dev, and each fold's dev texts from its train."""
        folds, left_out = [], set()
        for all_train, all_dev in self.folds:
            train, dev = without(all_train, all_dev + self.test), without(all_dev, self.test)
            if not train or (all_dev and not dev):
                raise UserError(f"{name}: train or dev is empty once the texts of the held-out splits are removed.")
            folds.append((train, dev))
            left_out |= set(map(id, all_train + all_dev)) - set(map(id, train + dev))
        return Splits(folds, self.test, len(left_out))


@dataclass(frozen=True)
class Dataset:
    name: str
    files: dict[str, LabelledFile]
    built_in: bool = False

    @property
    def problems(self) -> list[Problem]:
        return [problem for file in self.files.values() for problem in file.problems]

    @property
    def sentences(self) -> list[Sentence]:
        return [sentence for file in self.files.values() for sentence in file.sentences]

    @property
    def can_train(self) -> bool:
        return bool(self.files.keys() & {"train", WHOLE})

    @property
    def test(self) -> list[Sentence]:
        """The sentences of its test file, if it has one."""
        return self.files["test"].sentences if "test" in self.files else []

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content as it was read. It ignores ids, file names and file formats."""
        files = self.files.items()
        return digest({split: [one.to_record() | {"id": None} for one in file.sentences] for split, file in files})

    def for_classification(self) -> "Dataset":
        return replace(self, files={split: file.for_classification() for split, file in self.files.items()})

    def require_valid(self, *, skip_invalid: bool) -> None:
        """Raise if the data has errors, unless `skip_invalid`, and log a count of its other problems."""
        errors = [problem for problem in self.problems if problem.severity == "error"]
        invalid = counted(len(errors), "invalid row or aspect", "invalid rows or aspects")
        if errors and not skip_invalid:
            listed = "".join(f"\n  {problem}" for problem in errors[:10])
            raise UserError(
                f"{self.name} has {invalid}:{listed}\n`absa-ray data check` lists every problem. "
                "Fix the data, or pass --skip-invalid to leave out what is invalid."
            )
        if errors:
            log.warning("%s: skipped %s.", self.name, invalid)
        for problem in self.problems:
            if problem.kind in (PARTLY_LABELLED, UNREAD_MARKS):
                log.warning("%s", problem)
        if counts := count_by_kind(problem for problem in self.problems if problem.severity != "error"):
            log.info("%s: %s. `absa-ray data check` has the details.", self.name, "; ".join(counts))

    def sentences_in(self, split: str, config: SplitConfig) -> list[Sentence]:
        """Return the split that a run with `config` has. A dev or test file is returned as it is."""
        if split not in ("train", "dev", "test", WHOLE):
            raise UserError(f"--split {split}: choose train, dev, test or {WHOLE}.")
        if split == WHOLE:
            sentences = self.sentences
        elif split != "train" and split in self.files and config.folds == 1:
            sentences = self.files[split].sentences
        elif split == "test" and WHOLE not in self.files:
            sentences = self.test
        else:
            splits = self.split(config)
            sentences = splits.test if split == "test" else splits.folds[splits.saved_fold][split == "dev"]
        if not sentences:
            raise UserError(f"{self.name} has no labelled aspects in a {split} split. Choose another with --split.")
        return sentences

    def split(self, config: SplitConfig) -> Splits:
        """Split without leaks. A benchmark keeps its published splits, so that scores compare with the papers'."""
        splits = self.split_as_given(config)
        return splits if self.built_in else splits.without_leaks(self.name)

    def split_as_given(self, config: SplitConfig) -> Splits:
        """Split, without removing the texts that the given files share."""
        if not self.can_train:
            raise UserError(f"{self.name} {TEST_ONLY}")
        given = {split: file.sentences for split, file in self.files.items()}
        if WHOLE in given:
            given["train"], given["test"] = hold_out(given[WHOLE], config.test_fraction, f"{config.seed} test")
        both = given["train"] + given.get("dev", [])
        if config.folds > 1:
            folds = k_folds(both, config.folds, config.seed)
        elif config.train_on_dev:
            folds = []
        elif "dev" in given:
            folds = [(given["train"], given["dev"])]
        else:
            folds = [hold_out(given["train"], config.dev_fraction, config.seed)]
        if not both or not all(train and dev for train, dev in folds):
            raise UserError(f"{self.name} has too few labelled texts to split into train and dev.")
        return Splits([*folds, (both, [])] if config.train_on_dev else folds, given.get("test", []))


def read_dataset(source: str, options: ReadOptions | None = None, *, need_labels: bool = True) -> Dataset:
    options = options or ReadOptions()
    name, paths = _locate(source)
    columns = replace(Columns.parse(options.columns, options.columns_option), label_set=options.label_set)
    rows = {split: list(read_rows(path, columns)) for split, path in paths.items()}
    valid = [row for found in rows.values() for row in found if isinstance(row, Row) and not row.error]
    aspects = (aspect for row in valid for aspect in row.record["aspects"] if isinstance(aspect, dict))
    label_map = labels.label_mapping(
        [labels.label_key(aspect["label"]) for aspect in aspects if aspect.get("label") is not None],
        labels.parse_option(options.labels, options.label_set) if options.labels else {},
        options.label_set,
        signed_format=all(row.signed_labels for row in valid),
        source=source,
    )
    files = {split: collect(paths[split], rows[split], label_map, columns, need_labels=need_labels) for split in paths}
    for file in files.values():
        if (marks := benchmarks.COMPLETE.get(source)) is not None:
            file.sentences = [replace(sentence, complete=marks) for sentence in file.sentences]
        if source in BUILT_IN:  # OATS tests two domains on categories alone, which is no fault of the user's
            file.problems = [problem for problem in file.problems if problem.kind != "only_categories"]
        if need_labels and source not in BUILT_IN and (warning := partly_labelled(file.sentences)):
            file.report(1, "warning", PARTLY_LABELLED, warning)
    _report_shared_texts(files)
    return Dataset(name, files, built_in=source in BUILT_IN)


def _locate(source: str) -> tuple[str, dict[str, Path]]:
    """Return the data set's name and each split's file."""
    if source in BUILT_IN and Path(source).exists():
        log.warning("%s means the built-in data. To read your own file or folder, write ./%s", source, source)
    if source in benchmarks.BENCHMARKS:
        return source, benchmarks.locate(source)
    if source == "sample":
        return source, {WHOLE: SAMPLE}
    path = Path(source).expanduser()
    if path.is_file():
        return path.name, {WHOLE: path}
    if not source or not path.is_dir():
        raise UserError(f"{source!r} is not a file, a folder or one of {', '.join(BUILT_IN)}.")

    paths: dict[str, Path] = {}
    for file in sorted(path.iterdir()):
        if not file.is_file() or file.name.startswith((".", "~$")):
            continue
        words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", file.name)}
        splits = [split for split, names in _SPLIT_WORDS.items() if words & names]
        if file.suffix in _COPIES and file.with_suffix("").is_file():
            log.info("%s is not read: it is PyABSA's copy of %s.", file, file.stem)
        elif len(splits) != 1:
            log.warning("%s is not read: its name must contain exactly one of train, dev and test.", file)
        elif paths.setdefault(splits[0], file) != file:
            other = paths[splits[0]].name
            raise UserError(f"{path} has two {splits[0]} files, {other} and {file.name}. Keep one file per split.")
    if not paths:
        raise UserError(f"{path} has no file with train, dev or test in its name.")
    return path.resolve().name, {split: paths[split] for split in _SPLIT_WORDS if split in paths}


def _report_shared_texts(files: dict[str, LabelledFile]) -> None:
    earlier: dict[str, str] = {}
    for file in files.values():
        places = [(text_key(sentence.text), line) for sentence, line in zip(file.sentences, file.lines)]
        for key, line in places:
            if key in earlier:
                file.report(line, "warning", "shared_text", f"this text is also in {earlier[key]}")
        earlier = {key: f"{file.path}:{line}" for key, line in places} | earlier
