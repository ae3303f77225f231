"""Reading an XML file safely, into elements that know their lines."""

import io
from pathlib import Path
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesNSImpl

from attrs import define, field
from defusedxml import DefusedXmlException
from defusedxml.expatreader import DefusedExpatParser

from planpact.documents.problems import Problem
from planpact.documents.reading import UNREADABLE, too_large
from planpact.documents.values import MAX_DEPTH, MAX_DOCUMENT_BYTES
from planpact.exceptions import InvalidDocument

MAX_ELEMENTS = 50_000


@define(eq=False)
class Element:
    namespace: str | None
    tag: str
    attributes: dict[str, str]
    """Without those that have a namespace, where editors keep their layout."""
    line: int | None
    children: list["Element"] = field(factory=list)
    texts: list[str] = field(factory=list)

    @property
    def text(self) -> str:
        return "".join(self.texts).strip()


def read_xml(path: Path) -> Element:
    """Raises InvalidDocument. A DOCTYPE is refused, so nothing is expanded or fetched."""
    builder = _Builder(str(path))
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_DOCUMENT_BYTES + 1)
            if len(data) > MAX_DOCUMENT_BYTES:
                raise builder.refusal(f"is {too_large(stream)}", None)
    except OSError as error:
        raise builder.refusal(f"cannot be read: {error.strerror}", None) from None
    return builder.parse(data)


class _Builder(ContentHandler):
    def __init__(self, file: str) -> None:
        super().__init__()
        self._file, self._count = file, 0
        self._open = [Element(None, "", {}, None)]
        # In one piece, since expat may read a long token again for each piece that it is given.
        self._parser = DefusedExpatParser(1, MAX_DOCUMENT_BYTES, forbid_dtd=True)
        self._parser.setContentHandler(self)

    def parse(self, data: bytes) -> Element:
        if not data.strip():
            raise self.refusal("is empty", None)
        try:
            self._parser.parse(io.BytesIO(data))
        except SAXParseException as error:
            message = f"not valid XML: {error.getMessage()}"
            raise self.refusal(message, error.getLineNumber()) from None
        except DefusedXmlException:
            message = "has a DOCTYPE, which is not read"
            raise self.refusal(message, self._parser.getLineNumber(), "Remove it.") from None
        except InvalidDocument:
            raise
        except (LookupError, ValueError):
            message = "has an encoding that cannot be read"
            raise self.refusal(message, 1, "Save it as UTF-8.") from None
        return self._open[0].children[0]

    def refusal(self, message: str, line: int | None, advice: str | None = None) -> InvalidDocument:
        return InvalidDocument(
            [Problem(UNREADABLE, "", message, "error", advice, self._file, line)]
        )

    def startElementNS(
        self, name: tuple[str | None, str], qname: str | None, attrs: AttributesNSImpl
    ) -> None:
        self._count += 1
        line = self._parser.getLineNumber()
        if self._count > MAX_ELEMENTS:
            raise self.refusal(f"has more than {MAX_ELEMENTS:,} elements", line)
        if len(self._open) > MAX_DEPTH:
            raise self.refusal(f"its elements are nested more than {MAX_DEPTH} deep", line)
        plain = {key: value for (namespace, key), value in attrs.items() if not namespace}
        element = Element(*name, plain, line)
        self._open[-1].children.append(element)
        self._open.append(element)

    def endElementNS(self, name: tuple[str | None, str], qname: str | None) -> None:
        self._open.pop()

    def characters(self, content: str) -> None:
        self._open[-1].texts.append(content)
