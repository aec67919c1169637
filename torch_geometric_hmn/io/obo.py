"""Ontologies in the OBO format, such as the Gene Ontology."""

import io
from collections.abc import Collection
from dataclasses import dataclass

from torch_geometric_hmn.io.files import InputError, read_text
from torch_geometric_hmn.utils.paths import PathLike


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
    stanzas: list[dict[str, list[str]]] = []
    tags: dict[str, list[str]] = {}
    for line in io.StringIO(read_text(path, encoding), newline=None):
        tag, _, value = line.strip().partition(":")
        if tag.startswith("["):
            tags = {}
            if tag == "[Term]":
                stanzas.append(tags)
        elif words := value.split():
            if tag == "relationship" and len(words) > 1:
                tag, words = words[0], words[1:]
            tags.setdefault(tag, []).append(value.strip() if tag == "name" else words[0])
    terms = {tags["id"][0]: tags for tags in stanzas if "id" in tags}
    if not terms:
        raise InputError(f"{path} has no [Term] with an id: give an OBO file, such as go-basic.obo")

    parents, names, aliases, obsolete = {}, {}, {}, set()
    for term, tags in terms.items():
        aliases.update(dict.fromkeys(tags.get("alt_id", ()), term))
        if tags.get("is_obsolete") != ["true"]:
            names[term] = tags.get("name", [term])[0]
            parents[term] = [
                parent
                for relation in relations
                for parent in tags.get(relation, ())
                if terms.get(parent, tags).get("namespace") == tags.get("namespace")
            ]
        elif len(tags.get("replaced_by", ())) == 1:
            aliases[term] = tags["replaced_by"][0]
        else:
            obsolete.add(term)
    aliases = {old: aliases.get(new, new) for old, new in aliases.items()}
    return Ontology(parents, names, aliases, frozenset(obsolete))
