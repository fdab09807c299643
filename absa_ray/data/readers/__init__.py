"""Recognise a file's format and stream its rows.

To add a format, write a function that takes a path and `Columns` and yields `Row`s, and list it in `FORMATS`.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from gzip import BadGzipFile
from pathlib import Path
from typing import NamedTuple

from absa_ray.data.readers import delimited, json_files, plain_text, quads, semeval, tables, tags, triplets, workbooks
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.data.readers.text_files import NOT_TEXT, format_suffix, is_compressed, open_text
from absa_ray.errors import UserError

Reader = Callable[[Path, Columns], Iterator[Row | Remark]]


class FileFormat(NamedTuple):
    read: Reader
    suffixes: tuple[str, ...] = ()
    marker: str | None = None  # text that identifies the format in a file whose suffix does not; the first match wins
    may_be_gzipped: bool = True


FORMATS = (
    FileFormat(delimited.read_delimited, (".csv",)),
    FileFormat(workbooks.read_workbook, workbooks.SUFFIXES, may_be_gzipped=False),
    FileFormat(tables.read_parquet, (".parquet",), may_be_gzipped=False),
    FileFormat(json_files.read_json, (".json", ".jsonl", ".ndjson")),
    FileFormat(semeval.read_xml, (".xml",)),
    FileFormat(plain_text.read_inline, marker=plain_text.OPEN),
    FileFormat(plain_text.read_three_lines, marker=plain_text.PLACEHOLDER),
    FileFormat(triplets.read_tuples, marker=triplets.SEPARATOR + "["),
)
_UNSUPPORTED = (".xls", ".ods", ".numbers", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z")
# Stricter than testing the first character, since a plain review may start with "[Verified]" or "<3".
_JSON = re.compile(r'(\[\s*)?\{\s*["}]|\[\s*\]|\[\s*".*"\s*[,\]]')
_XML = re.compile(r"<\?xml|<.*<(\w+:)?sentence\b", re.DOTALL | re.IGNORECASE)


def _choose_reader(path: Path, columns: Columns) -> Reader:
    """Choose a reader by the file's suffix or, failing that, by the start of its content."""
    suffix = format_suffix(path)
    if known := next((one for one in FORMATS if suffix in one.suffixes), None):
        if is_compressed(path) and not known.may_be_gzipped:
            raise UserError(f"{suffix}.gz files cannot be read. Unpack the file first.")
        return known.read
    if suffix in _UNSUPPORTED:
        raise UserError(f"{suffix} files cannot be read. Unpack the file, or save it as xlsx or CSV.")
    with open_text(path) as file:
        head = file.read(1 << 18).lstrip()
    if quads.is_acos(head):
        return quads.read_acos
    if tags.recognise(head) and not delimited.delimited_header(path, replace(columns, raw=False)):
        return tags.read_tags
    if suffix == ".tsv":
        return delimited.read_delimited
    if known := next((one for one in FORMATS if one.marker and one.marker in head), None):
        return known.read
    maybe_reviews = columns.raw and suffix in (".txt", "") and "text" not in columns.given
    if _JSON.match(head) if maybe_reviews else head.startswith(("{", "[")):
        return json_files.read_json
    if _XML.match(head) if maybe_reviews else head.startswith("<"):
        return semeval.read_xml
    if maybe_reviews and not delimited.delimited_header(path, columns, maybe_no_table=True):
        return plain_text.read_reviews
    return delimited.read_delimited


@contextmanager
def file_errors(file: str) -> Iterator[None]:
    """Turn decoding and gzip errors into a `UserError`, and start every `UserError` with the file's name."""
    try:
        yield
    except UnicodeDecodeError:
        raise UserError(f"{file}: {NOT_TEXT}") from None
    except (BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{file}: this is not a whole gzip file ({error}). Download it again.") from None
    except UserError as error:
        raise UserError(f"{file}: {error}") from None


def read_rows(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    """Yield the file's rows. An invalid row carries an `error`; a file that cannot be read raises `UserError`."""
    if not path.is_file():
        raise UserError(f"{path} is not a file.")
    empty, remarks = True, dict[str, None]()
    with file_errors(str(path)):
        for row in _choose_reader(path, columns)(path, columns) if path.stat().st_size else ():
            if isinstance(row, Row):
                empty = False
            elif empty:
                remarks[row.message] = None
            yield row
    if empty:
        raise UserError(
            f"{path} holds no records" + "".join(f"; passed over {what}" for what in list(remarks)[:3]) + "."
        )
