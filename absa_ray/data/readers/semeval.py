"""The XML of SemEval-2014 and MAMS (aspectTerm) and of SemEval-2015 and 2016 (Opinion)."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler

from absa_ray.data.readers.cells import aspect_from_cells
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.data.schema import MAX_NESTING
from absa_ray.errors import UserError


class _Sentences(ContentHandler):
    def __init__(self, parser: Any) -> None:
        super().__init__()
        self.parser = parser
        self.found: list[Row | Remark] = []
        self.open: list[str] = []
        self.row: Row | None = None
        self.text: list[str] = []
        self.terms = self.categories = 0

    def startElement(self, name: str, attrs: Any) -> None:
        line, tag, values = self.parser.getLineNumber(), name.rpartition(":")[2].lower(), dict(attrs)
        self.open.append(tag)
        if len(self.open) > MAX_NESTING:
            raise UserError(f"line {line} is nested deeper than the limit of {MAX_NESTING} levels")
        if tag == "sentence":
            if self.row:
                raise UserError(f"line {line} opens a <sentence> inside another")
            self.row, self.text = Row(line, {"id": values.get("id"), "aspects": []}), []
        elif tag == "aspectcategory":
            self.categories += 1
        elif tag in ("aspectterm", "opinion"):
            if self.row is None or (tag == "opinion" and values.get("target", "NULL") == "NULL"):
                self.categories += "category" in values
                self.found.append(Remark(line, "no_target", "an opinion about no words of a sentence"))
            else:
                self.terms += 1
                self.row.record["aspects"].append(aspect_from_cells(values, Columns().assign(values)))

    def characters(self, content: str) -> None:
        if "text" in self.open:
            self.text.append(content)

    def endElement(self, name: str) -> None:
        if self.open.pop() == "sentence" and self.row:
            self.row.record["text"] = "".join(self.text)
            self.found.append(self.row)
            self.row = None


def read_xml(path: Path, columns: Columns) -> Iterator[Row | Remark]:
    from defusedxml import DefusedXmlException
    from defusedxml.expatreader import create_parser

    parser = create_parser()
    handler = _Sentences(parser)
    parser.setContentHandler(handler)
    try:
        with path.open("rb") as file:
            while chunk := file.read(1 << 16):
                parser.feed(chunk)
                yield from handler.found
                handler.found.clear()
            parser.close()
            yield from handler.found
    except DefusedXmlException:
        raise UserError("XML entities and external references are refused; remove the DOCTYPE") from None
    except SAXParseException as error:
        raise UserError(f"not valid XML at line {error.getLineNumber()}: {error.getMessage()}") from None
    except (LookupError, ValueError) as error:
        raise UserError(f"its declared encoding cannot be read ({error}); save it as UTF-8") from None
    if handler.categories and not handler.terms:
        raise UserError("it labels only aspect categories, which name no words of a text. Aspect terms are needed")
