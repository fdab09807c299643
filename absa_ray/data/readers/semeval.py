"""Read the XML of SemEval-2014 and MAMS (`aspectTerm`) and of SemEval-2015 and 2016 (`Opinion`)."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler

from absa_ray.data.readers.cells import aspect_from_cells
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.data.readers.text_files import open_bytes
from absa_ray.data.records import CATEGORIES, UNNAMED, WITH_OPINION
from absa_ray.data.schema import MAX_NESTING
from absa_ray.errors import UserError


class _SentenceHandler(ContentHandler):
    def __init__(self, parser: Any, columns: Columns) -> None:
        super().__init__()
        self.parser, self.columns = parser, columns
        self.found: list[Row | Remark] = []
        self.open: list[str] = []
        self.row: Row | None = None
        self.text: list[str] = []

    def startElement(self, name: str, attrs: Any) -> None:
        line, tag, values = self.parser.getLineNumber(), name.rpartition(":")[2].lower(), dict(attrs)
        self.open.append(tag)
        if len(self.open) > MAX_NESTING:
            raise UserError(f"line {line} is nested deeper than the limit of {MAX_NESTING} levels")
        if tag == "sentence":
            if self.row:
                raise UserError(f"line {line} opens a <sentence> inside another")
            self.row = Row(line, {"id": values.get("id"), "aspects": []}, complete=self._complete(values))
            self.text = []
        elif tag in ("aspectterm", "opinion", "aspectcategory"):
            self._annotate(line, tag, values)

    def _complete(self, sentence: dict[str, str]) -> frozenset[str] | None:
        """Return what is marked completely. From 2015 on, only aspects with an opinion, in sentences within scope."""
        if sentence.get("OutOfScope", "").lower() == "true":
            return frozenset()
        return frozenset([WITH_OPINION, UNNAMED, CATEGORIES]) if "review" in self.open else None

    def _annotate(self, line: int, tag: str, values: dict[str, str]) -> None:
        named = tag == "aspectterm" or (tag == "opinion" and values.get("target", "NULL") != "NULL")
        category = {"category": values["category"]} if "category" in values else {}
        if self.row and named:
            self.row.record["aspects"].append(aspect_from_cells(values, Columns().assign(values)))
            self.row = replace(self.row, aspect_extras=(*self.row.aspect_extras, category))
        elif self.row:
            self.row.extra.setdefault("categories", []).append(category | {"label": values.get("polarity")})
        if not self.row or (tag == "opinion" and not named):
            self.found.append(Remark(line, "no_target", "an opinion without an aspect term"))

    def characters(self, content: str) -> None:
        if "text" in self.open:
            self.text.append(content)

    def endElement(self, name: str) -> None:
        if self.open.pop() == "sentence" and self.row:
            self.row.record["text"] = "".join(self.text)
            if self.columns.raw and not self.row.record["aspects"]:
                del self.row.record["aspects"]
            self.found.append(self.row)
            self.row = None


def read_xml(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    from defusedxml import DefusedXmlException
    from defusedxml.expatreader import create_parser

    parser = create_parser()
    handler = _SentenceHandler(parser, columns)
    parser.setContentHandler(handler)
    try:
        with open_bytes(path) as file:
            while chunk := file.read(1 << 16):
                parser.feed(chunk)
                yield from handler.found
                handler.found.clear()
            parser.close()
            yield from handler.found
    except DefusedXmlException:
        raise UserError("XML entities and external references are refused; remove the DOCTYPE") from None
    except SAXParseException as error:
        raise UserError(f"this is not valid XML at line {error.getLineNumber()}: {error.getMessage()}") from None
    except (LookupError, ValueError) as error:
        raise UserError(f"the declared encoding cannot be read ({error}); save the file as UTF-8") from None
