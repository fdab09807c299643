"""A figure in the formats that a page and a paper need."""

import io
import warnings
from dataclasses import dataclass
from functools import cached_property

import matplotlib
from matplotlib.figure import Figure

matplotlib.rcParams.update(
    {
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "absa-ray",  # the same figure gives the same file
        "pdf.fonttype": 42,  # many publishers refuse the default, Type 3
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
)

FORMATS = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}  # each with the metadata to leave out


@dataclass(frozen=True)
class Plot:
    title: str
    figure: Figure
    note: str = ""

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The figure in each format, by its file suffix."""
        buffers = {suffix: io.BytesIO() for suffix in FORMATS}
        with warnings.catch_warnings(action="ignore"):  # matplotlib's font may lack glyphs, which a browser still draws
            for suffix, buffer in buffers.items():
                self.figure.savefig(buffer, format=suffix, metadata=FORMATS[suffix])
                self.figure.set_layout_engine("none")  # the first has laid it out
        return {suffix: buffer.getvalue() for suffix, buffer in buffers.items()}
