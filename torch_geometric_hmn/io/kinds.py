"""Knows a kind of file by its suffix or its first lines, so that no reader garbles another's."""

import re
from collections import Counter

from torch_geometric_hmn.io.files import InputError, LayoutError, suffix_of
from torch_geometric_hmn.utils.paths import PathLike

FORMAT_OF_SUFFIX = {
    ".json": "hif",
    ".hif": "hif",
    ".gmt": "gmt",
    ".hgr": "hmetis",
    ".hmetis": "hmetis",
    ".mtx": "mtx",
    **dict.fromkeys((".xml", ".sbml", ".yaml", ".yml", ".mat"), "cobra"),
}
_UNREAD_SUFFIXES = (
    ".arff .cnf .dimacs .dot .gaf .gexf .gml .gmx .gpad .graph .graphml .hg .htm .html .jsonl "
    ".ndjson .net .obo .owl .patoh .rtf .sif"
)
_UNREAD_STARTS = {
    "XML or HTML": r"(?i)\s*<(\?xml|!doctype|html)",
    "JSON": r'\s*(\{\s*"|\[\s*[\[{])',
    "UTF-32, or UTF-16 with no byte-order mark": r"\0?(.\0){3}",
    "a GAF file": r"!gaf-version",
    "an OBO file": r"format-version:",
}
_REMEDIES = {
    "a GAF file": "it is for read_gaf; to give it to hmn hopfield as labels, end its name in .gaf",
    "an OBO file": "it is for read_obo, or for the --ontology of hmn hopfield",
}


def refuse_other_kinds(path: PathLike, head: str, wanted: str) -> None:
    """Raises if the suffix or the start of the text shows that this is not ``wanted``."""
    suffix = suffix_of(path)
    if suffix in FORMAT_OF_SUFFIX or format_of_start(head):
        kind = suffix if suffix in FORMAT_OF_SUFFIX else format_of_start(head)
        raise LayoutError(f"{path} is a {kind} file, not {wanted}")
    kinds = [kind for kind, start in _UNREAD_STARTS.items() if re.match(start, head)]
    if kinds or suffix in _UNREAD_SUFFIXES.split():
        kind = kinds[0] if kinds else f"a {suffix} file"
        remedy = _REMEDIES.get(kind, "save it as CSV")
        raise InputError(f"{path} is {kind}, which is not read as {wanted}: {remedy}")


def format_of_start(text: str) -> str | None:
    """The format that the first characters name."""
    if text.startswith("%%MatrixMarket"):
        return "mtx"
    return "cobra" if text.startswith("<") and "<sbml" in text[:1000] else None


def evident_format(text: str) -> str | None:
    """The format that these lines are in, if their content shows it."""
    if named := format_of_start(text):
        return named
    lines = [line for line in text.splitlines() if line.strip() and line[0] != "%"]
    if lines and _are_gene_sets(lines[:100]):
        return "gmt"
    if len(lines) > 1 and all(re.fullmatch(r"\s*[01]([\t;, ]++[01]){2,}+\s*", x) for x in lines):
        return "matrix"
    if lines and (counts := re.fullmatch(r"\s*(\d{1,9})\s+(\d{1,9})(\s+[01]{1,2})?\s*", lines[0])):
        node_weights = int(counts[2]) * (int(counts[3] or 0) >= 10)
        if len(lines) == 1 + int(counts[1]) + node_weights:
            return "hmetis"
    return None


def _are_gene_sets(lines: list[str]) -> bool:
    """Whether each line has a name and a description before its members."""
    if all(re.match(r"[^\t]+\t(|na|NA|https?:[^\t]*)\t", line) for line in lines):
        return True
    rows = [line.rstrip().split("\t") for line in lines]
    members = [member for row in rows for member in row[2:]]
    uneven = 3 * max(Counter(map(len, rows)).values()) <= 2 * len(rows)
    apart = set(members).isdisjoint(cell for row in rows for cell in row[:2])
    return uneven and apart and min(map(len, rows)) > 2 and len(set(members)) < len(members)
