"""Read the distinct texts of a file that a model is to label."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from absa_ray.data.dataset import ReadOptions, read_dataset
from absa_ray.data.placeholders import is_placeholder
from absa_ray.data.problems import counted
from absa_ray.data.readers import read_rows
from absa_ray.data.readers.cells import blank
from absa_ray.data.readers.rows import Remark, only_texts
from absa_ray.data.readers.text_column import what_is_read
from absa_ray.data.records import Sentence
from absa_ray.data.spans.resolve import BadRecord, resolve
from absa_ray.data.splits import text_key
from absa_ray.errors import UserError

log = logging.getLogger(__name__)


class _FileTexts(NamedTuple):
    sentences: list[Sentence]
    errors: list[str]
    notes: list[str]  # sentences for the user, such as which column is read


def read_texts(
    path: Path, columns: str | None, *, with_aspects: bool, quiet: bool = False, option: str = "--columns"
) -> list[Sentence]:
    """Return the file's distinct texts. Invalid rows are left out, with a warning that counts them.

    `with_aspects` reads the aspect terms too, and leaves out texts that have none. `option` is the command-line option
    or setting that gave `columns`, for messages.
    """
    sentences, errors, notes = (_with_aspects if with_aspects else _without_aspects)(path, columns, option)
    if notes and not quiet:
        log.info("%s: %s", path.name, " ".join(notes))
    if errors:
        invalid = counted(len(errors), "invalid row or aspect is", "invalid rows or aspects are")
        log.warning("%s left out, such as %s", invalid, errors[0])
    distinct: dict[str, Sentence] = {}
    for sentence in sentences:
        distinct.setdefault(text_key(sentence.text), sentence)
    if not distinct:
        raise UserError(f"{path} has no text that can be used.")
    if (repeats := len(sentences) - len(distinct)) and not quiet:
        log.info("%s: %s left out.", path.name, counted(repeats, "repeated text is", "repeated texts are"))
    return list(distinct.values())


def _without_aspects(path: Path, columns: str | None, option: str) -> _FileTexts:
    sentences, errors, notes, placeholders = [], [], list[str](), 0
    for row in read_rows(path, only_texts(columns, option)):
        try:
            if isinstance(row, Remark):
                log.info("%s:%d: passed over %s", path, row.line, row.message)
            elif row.error or blank(row.record.get("text")):
                raise BadRecord(row.error or "the row has no text")
            elif is_placeholder(str(row.record["text"])):
                placeholders += 1
            else:
                notes = notes or what_is_read(row, option)
                record = resolve({key: row.record.get(key) for key in ("text", "id")} | {"aspects": []}).record
                sentences.append(Sentence(record.text, (), id=record.id))
        except BadRecord as error:
            errors.append(f"{path}:{row.line}: {error}")
    if placeholders:
        verb = "is" if placeholders == 1 else "are"
        notes.append(f'{counted(placeholders, "text")} such as "N/A" {verb} left out as blank.')
    return _FileTexts(sentences, errors, notes)


def _with_aspects(path: Path, columns: str | None, option: str) -> _FileTexts:
    ignoring_labels = ReadOptions(f"{columns},label=" if columns else "label=", columns_option=option)
    dataset = read_dataset(str(path.absolute()), ignoring_labels, need_labels=False)
    sentences = [replace(one, variant_of=None) for one in dataset.sentences if one.aspects]
    return _FileTexts(sentences, [str(problem) for problem in dataset.problems if problem.severity == "error"], [])
