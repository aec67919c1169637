"""Ontologies in the OBO format, such as the Gene Ontology."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.formats.text_lines import numbered_lines, read_items
from torch_geometric_hmn.utils.paths import PathLike

# A value runs to the first "!" that is neither escaped nor quoted, less any {modifiers} at its end.
_VALUE = re.compile(r'(?:\\.|"(?:\\.|[^"\\])*+"|[^!])*+')
_MODIFIERS = re.compile(r"(?<!\\)\{[^{}=]*+=[^{}]*+\}\s*$")
_ESCAPED = {"n": " ", "t": " ", "W": " "}
_TAGS = {"id", "name", "namespace", "alt_id", "is_a", "relationship", "is_obsolete", "replaced_by"}


@dataclass(frozen=True)
class Ontology:
    """Terms and their parents.

    Attributes:
        parents: The direct parents of each current term.
        names: The name of each current term.
        aliases: The current term for each alternative or replaced id.
        obsolete: Terms that were withdrawn with no single replacement.
    """

    parents: dict[str, list[str]]
    names: dict[str, str]
    aliases: dict[str, str]
    obsolete: frozenset[str]

    def __contains__(self, term: str) -> bool:
        """Whether the ontology says what the term is, or what became of it."""
        return self.aliases.get(term, term) in self.parents or not self.lineage(term)

    def lineage(self, term: str) -> set[str]:
        """The term, under its current id, and all its ancestors. Empty if it is obsolete."""
        found = {self.aliases.get(term, term)} - self.obsolete
        pending = list(found)
        while pending:
            for parent in self.parents.get(pending.pop(), ()):
                if parent not in found:
                    found.add(parent)
                    pending.append(parent)
        return found


def read_obo(
    path: PathLike, *, relations: Collection[str] = ("is_a", "part_of"), encoding: str = "utf-8"
) -> Ontology:
    """Reads an OBO file, gzipped or not.

    Args:
        path: The file, such as ``go-basic.obo``.
        relations: The links that lead to a parent. Links between namespaces are left out.
        encoding: The file's encoding.
    """
    relations = [relations] if isinstance(relations, str) else relations
    terms = _read_stanzas(read_items(path, encoding, marks="\n \\"), _TAGS | set(relations))
    if not terms:
        raise InputError(f"{path} has no [Term] with an id: give an OBO file, such as go-basic.obo")

    current, successors, obsolete = {}, {}, set()
    for term, tags in terms.items():
        successors.update(dict.fromkeys(tags.get("alt_id", ()), term))
        if tags.get("is_obsolete") != ["true"]:
            current[term] = tags
        elif len(tags.get("replaced_by", ())) == 1:
            successors[term] = tags["replaced_by"][0]
        else:
            obsolete.add(term)
    aliases = _current_ids({old: new for old, new in successors.items() if old not in current})
    obsolete |= successors.keys() - current.keys() - aliases.keys()

    parents = {}
    for term, tags in current.items():
        linked = (aliases.get(p, p) for relation in relations for p in tags.get(relation, ()))
        parents[term] = [
            parent
            for parent in linked
            if parent != term and parent not in obsolete
            if terms.get(parent, tags).get("namespace") == tags.get("namespace")
        ]
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        raise InputError(
            f"{path}: {error.args[1][0]} is its own ancestor. Give an ontology without cycles, "
            "such as go-basic.obo"
        ) from None
    names = {term: tags.get("name", [term])[0] for term, tags in current.items()}
    return Ontology(parents, names, aliases, frozenset(obsolete))


def _current_ids(successors: dict[str, str]) -> dict[str, str]:
    """Where each chain of successors ends. An id that leads into a cycle is left out."""
    ends = successors
    for _ in range(len(successors).bit_length()):  # each round doubles the steps taken
        ends = {old: ends.get(new, new) for old, new in ends.items()}
    return {old: new for old, new in ends.items() if new not in successors}


def _read_stanzas(text: str, wanted: set[str]) -> dict[str, dict[str, list[str]]]:
    """Each term's values by tag. Stanzas with one id describe one term."""
    stanzas: list[dict[str, list[str]]] = []
    header: dict[str, list[str]] = {}
    tags = header
    for _, line in numbered_lines(text):
        tag, _, value = line.partition(":")
        if (tag := tag.strip()).startswith("["):
            tags = {}
            if tag.partition("!")[0].rstrip() == "[Term]":
                stanzas.append(tags)
        elif (tag in wanted or tags is header) and (words := _plain(value).split()):
            if tag == "relationship" and len(words) > 1:
                tag, words = words[0], words[1:]
            tags.setdefault(tag, []).append(" ".join(words) if tag == "name" else words[0])
    terms: dict[str, dict[str, list[str]]] = {}
    for stanza in (stanza for stanza in stanzas if "id" in stanza):
        merged = terms.setdefault(stanza["id"][0], {})
        for tag, values in stanza.items():
            merged.setdefault(tag, []).extend(values)
    for tags in terms.values():
        tags.update({tag: list(dict.fromkeys(values)) for tag, values in tags.items()})
        tags.setdefault("namespace", header.get("default-namespace", []))
    return terms


def _plain(value: str) -> str:
    value = _MODIFIERS.sub("", _VALUE.findall(value)[0])
    return re.sub(r"\\(.)", lambda match: _ESCAPED.get(match[1], match[1]), value)
