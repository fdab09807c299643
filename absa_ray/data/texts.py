"""The distinct texts of a file without labels."""

import logging
from dataclasses import replace
from pathlib import Path

from absa_ray.data.dataset import ReadOptions, read_dataset
from absa_ray.data.placeholders import is_placeholder
from absa_ray.data.readers import read_rows
from absa_ray.data.readers.cells import blank
from absa_ray.data.readers.rows import Columns, Remark, only_texts
from absa_ray.data.readers.text_column import what_is_read
from absa_ray.data.records import Sentence
from absa_ray.data.spans.resolve import BadRecord, resolve
from absa_ray.data.splits import text_key
from absa_ray.errors import UserError

log = logging.getLogger(__name__)

_Read = tuple[list[Sentence], list[str], list[str]]  # the texts, the faults, and what to tell the user of the columns


def read_texts(
    path: Path, columns: str | None, *, with_aspects: bool, quiet: bool = False, option: str = "--columns"
) -> list[Sentence]:
    """Faulty rows are left out, and counted. `with_aspects`: the file names them, and texts without any go too.

    `option` is what messages call `columns`.
    """
    try:
        sentences, faults, source = _with_aspects(path, columns) if with_aspects else _bare(path, only_texts(columns))
    except UserError as error:
        raise UserError(str(error).replace("--columns", option)) from None
    if source and not quiet:
        log.info("%s: %s", path.name, " ".join(source).replace("--columns", option))
    if faults:
        log.warning("%d faulty rows or aspects are left out, such as %s", len(faults), faults[0])
    distinct: dict[str, Sentence] = {}
    for sentence in sentences:
        distinct.setdefault(text_key(sentence.text), sentence)
    if not distinct:
        raise UserError(f"{path} has no text that can be used.")
    if (repeats := len(sentences) - len(distinct)) and not quiet:
        log.info("%s: %d texts repeat an earlier one.", path.name, repeats)
    return list(distinct.values())


def _bare(path: Path, columns: Columns) -> _Read:
    sentences, faults, source, placeholders = [], [], list[str](), 0
    for row in read_rows(path, columns):
        try:
            if isinstance(row, Remark):
                log.info("%s:%d: passed over %s", path, row.line, row.message)
            elif row.error or blank(row.record.get("text")):
                raise BadRecord(row.error or "it has no text")
            elif is_placeholder(str(row.record["text"])):
                placeholders += 1
            else:
                source = source or what_is_read(row)
                record = resolve({key: row.record.get(key) for key in ("text", "id")} | {"aspects": []}).record
                sentences.append(Sentence(record.text, (), id=record.id))
        except BadRecord as error:
            faults.append(f"{path}:{row.line}: {error}")
    if placeholders:
        source.append(f'{placeholders} texts such as "N/A" are left out as blank.')
    return sentences, faults, source


def _with_aspects(path: Path, columns: str | None) -> _Read:
    dataset = read_dataset(
        str(path.absolute()), ReadOptions(f"{columns},label=" if columns else "label="), need_labels=False
    )
    sentences = [replace(one, variant_of=None) for one in dataset.sentences if one.aspects]
    return sentences, [str(problem) for problem in dataset.problems if problem.severity == "error"], []
