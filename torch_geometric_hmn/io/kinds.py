"""Knows a kind of file by its suffix or its first lines, so that no reader garbles another's."""

import re

from torch_geometric_hmn.io.files import InputError, LayoutError, suffix_of
from torch_geometric_hmn.utils.paths import PathLike

FORMAT_OF_SUFFIX = {
    ".json": "hif",
    ".hif": "hif",
    ".gmt": "gmt",
    ".hgr": "hmetis",
    ".hmetis": "hmetis",
    ".mtx": "mtx",
}
_UNREAD_SUFFIXES = (
    ".arff .dot .gaf .gexf .gml .gmx .gpad .graphml .htm .html .jsonl .ndjson .net .obo .owl "
    ".rtf .sbml .sif .xml .yaml .yml"
)
_UNREAD_STARTS = {
    "XML or HTML": r"(?i)\s*<(\?xml|!doctype|html)",
    "JSON": r'\s*(\{\s*"|\[\s*[\[{])',
    "a GAF file": r"!gaf-version",
    "an OBO file": r"format-version:",
}


def refuse_other_kinds(path: PathLike, head: str, wanted: str) -> None:
    """Raises if the suffix or the start of the text shows that this is not ``wanted``."""
    suffix = suffix_of(path)
    if suffix in FORMAT_OF_SUFFIX or head.startswith("%%MatrixMarket"):
        kind = f"a {suffix}" if suffix in FORMAT_OF_SUFFIX else "a Matrix Market"
        raise LayoutError(f"{path} is {kind} file, not {wanted}")
    kinds = [kind for kind, start in _UNREAD_STARTS.items() if re.match(start, head)]
    if kinds or suffix in _UNREAD_SUFFIXES.split():
        kind = kinds[0] if kinds else f"a {suffix} file"
        raise InputError(f"{path} is {kind}, which is not read as {wanted}: save it as CSV")


def evident_format(text: str) -> str | None:
    """The format that lines of uneven length are in, if their content shows it."""
    if text.startswith("%%MatrixMarket"):
        return "mtx"
    lines = [line for line in text.splitlines() if line.strip() and line[0] != "%"]
    if lines and all(re.match(r"[^\t]+\t(|na|NA|https?:[^\t]*)\t", line) for line in lines[:100]):
        return "gmt"
    if lines and (counts := re.fullmatch(r"\s*(\d{1,9})\s+(\d{1,9})(\s+[01]{1,2})?\s*", lines[0])):
        node_weights = int(counts[2]) * (int(counts[3] or 0) >= 10)
        if len(lines) == 1 + int(counts[1]) + node_weights:
            return "hmetis"
    return None
