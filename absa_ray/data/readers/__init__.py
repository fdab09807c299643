"""Recognise a file's format and stream its rows."""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from gzip import BadGzipFile
from pathlib import Path

from absa_ray.data.readers import delimited, jsons, marked, semeval, tables, tags, triplets, workbooks
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.data.readers.text_files import NOT_TEXT, format_suffix, is_compressed, open_text
from absa_ray.errors import UserError

Reader = Callable[[Path, Columns], Iterator[Row | Remark]]

_BY_SUFFIX: dict[str, Reader] = {
    ".csv": delimited.read_delimited,
    **dict.fromkeys(workbooks.SUFFIXES, workbooks.read_workbook),
    ".parquet": tables.read_parquet,
    ".json": jsons.read_json,
    ".jsonl": jsons.read_json,
    ".ndjson": jsons.read_json,
    ".xml": semeval.read_xml,
}
_UNREAD = (".xls", ".ods", ".numbers", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z")
# A review may start with "[Verified]" or "<3".
_JSON = re.compile(r'(\[\s*)?\{\s*["}]|\[\s*\]|\[\s*".*"\s*[,\]]')
_XML = re.compile(r"<\?xml|<.*<(\w+:)?sentence\b", re.DOTALL | re.IGNORECASE)


def _reader(path: Path, columns: Columns) -> Reader:
    suffix = format_suffix(path)
    if is_compressed(path) and suffix in (*workbooks.SUFFIXES, ".parquet"):
        raise UserError(f"{suffix}.gz files cannot be read. Unpack the file first.")
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix in _UNREAD:
        raise UserError(f"{suffix} files cannot be read. Unpack the file, or save it as xlsx or CSV.")
    with open_text(path) as file:
        head = file.read(1 << 18).lstrip()
    if tags.recognise(head) and not delimited.delimited_header(path, replace(columns, raw=False)):
        return tags.read_tags
    if suffix == ".tsv":
        return delimited.read_delimited
    if marked.OPEN in head:
        return marked.read_inline
    if marked.PLACEHOLDER in head:
        return marked.read_three_lines
    if triplets.SEPARATOR + "[" in head:
        return triplets.read_triplets
    plain = columns.raw and suffix in (".txt", "") and "text" not in columns.given
    if _JSON.match(head) if plain else head.startswith(("{", "[")):
        return jsons.read_json
    if _XML.match(head) if plain else head.startswith("<"):
        return semeval.read_xml
    if plain and not delimited.delimited_header(path, columns, maybe_no_table=True):
        return marked.read_reviews
    return delimited.read_delimited


@contextmanager
def faults_of(file: str) -> Iterator[None]:
    """Names the file in what goes wrong while it is read."""
    try:
        yield
    except UnicodeDecodeError:
        raise UserError(f"{file}: {NOT_TEXT}") from None
    except (BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{file}: this is not a whole gzip file ({error}). Download it again.") from None
    except UserError as error:
        raise UserError(f"{file}: {error}") from None


def read_rows(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    """A fault in one row becomes that row's `error`; one that spoils the whole file raises."""
    if not path.is_file():
        raise UserError(f"{path} is not a file.")
    empty, passed = True, dict[str, None]()
    with faults_of(str(path)):
        for row in _reader(path, columns)(path, columns) if path.stat().st_size else ():
            if isinstance(row, Row):
                empty = False
            elif empty:
                passed[row.message] = None
            yield row
    if empty:
        raise UserError(
            f"{path} holds no records" + "".join(f"; passed over {what}" for what in list(passed)[:3]) + "."
        )
