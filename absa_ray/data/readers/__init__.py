"""Recognise a file's format and stream its rows."""

from collections.abc import Callable, Iterator
from pathlib import Path

from absa_ray.data.readers import jsons, marked, semeval, tables
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.errors import UserError

Reader = Callable[[Path, Columns], Iterator[Row | Remark]]

_BY_SUFFIX: dict[str, Reader] = {
    ".csv": tables.read_delimited,
    ".tsv": tables.read_delimited,
    ".xlsx": tables.read_workbook,
    ".xlsm": tables.read_workbook,
    ".parquet": tables.read_parquet,
    ".json": jsons.read_json,
    ".jsonl": jsons.read_json,
    ".ndjson": jsons.read_json,
    ".xml": semeval.read_xml,
}
_UNREAD = (".xls", ".ods", ".numbers", ".zip", ".gz")


def _reader(path: Path) -> Reader:
    suffix = path.suffix.lower()
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix in _UNREAD:
        raise UserError(f"{suffix} files are not read. Unpack it, or save it as xlsx or CSV.")
    with path.open(encoding="utf-8-sig") as file:
        head = file.read(1 << 18).lstrip()
    if marked.OPEN in head:
        return marked.read_inline
    if marked.PLACEHOLDER in head:
        return marked.read_three_lines
    if head.startswith(("{", "[")):
        return jsons.read_json
    return semeval.read_xml if head.startswith("<") else tables.read_delimited


def read_rows(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    """A fault in one row becomes that row's `error`; one that spoils the whole file raises."""
    if not path.is_file():
        raise UserError(f"{path} is not a file.")
    empty, passed = True, dict[str, None]()
    try:
        for row in _reader(path)(path, columns) if path.stat().st_size else ():
            if isinstance(row, Row):
                empty = False
            elif empty:
                passed[row.message] = None
            yield row
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").') from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if empty:
        raise UserError(
            f"{path} holds no records" + "".join(f"; passed over {what}" for what in list(passed)[:3]) + "."
        )
