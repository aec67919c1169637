"""The words that people put above a column."""

import re
import unicodedata

# What nodes and hyperedges are most often called. These head a column even if they recur in it.
_USUAL = "doc document file word term token tag author paper user item member group protein gene"
# Other kinds of thing that a column lists. These head a column only if they do not recur in it.
_KINDS = """
    account actor address agent album annotation area article artist attribute bait basket bill
    board book brand buyer case cast category cell channel character chemical city class client
    club cluster code col collection column committee community company complex component compound
    concept condition conference contact country course customer department developer device
    director disease dish doctor domain drug element email employee entity entry enzyme event
    family feature field film firm folder function game genre hashtag hyperedge id identifier image
    individual ingredient institution invoice issue job journal key keyword kind label language
    legislator lemma link list location meeting message metabolite module molecule movie name net
    node number object order organisation organization owner page part participant party pathway
    patient people person phenotype place plant player playlist post prey product project
    publication question reaction receiver recipe recipient record region repo repository
    researcher review role sample school sender sentence session set site skill song source species
    sponsor store student subject symbol symptom target task team text thread title topic track
    transaction trip tweet type unit venue vertex vertices visit
"""
# Columns that come along in an export, and that position alone should not give a role.
_ASIDE = """
    id index idx row line no position pos offset year month day date time timestamp label class
    split fold title text note comment description url
"""
_ROW_COUNTERS = frozenset({"", "id", "index", "idx", "row", "rowid", "no", "nr", "unnamed:0"})
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[^\W\d_][^\W\d_A-Z]*")


def _with_plurals(nouns: str) -> frozenset[str]:
    return frozenset(
        form for noun in nouns.split() for form in (noun, noun + "s", re.sub("y$", "ies", noun))
    )


_USUAL_NOUNS, _ASIDE_NOUNS = _with_plurals(_USUAL), _with_plurals(_ASIDE)
_NOUNS = _USUAL_NOUNS | _with_plurals(_KINDS)


def key(name: str) -> str:
    """A header without its letter case, blanks and joining marks."""
    return re.sub(r"[\s_\-#\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())


def is_usual(cell: str) -> bool:
    """Whether this is one of the commonest headers, such as ``word`` or ``user_id``."""
    return re.sub("(id|name)$", "", key(cell)) in _USUAL_NOUNS or key(cell) in ("id", "name")


def names_a_kind(cell: str) -> bool:
    """Whether this reads as a kind of thing, such as ``Recipes``, ``gene set`` or ``bee_id``."""
    words = _words(cell)
    if not words or any(map(str.isdigit, cell)):
        return False
    if re.sub("(?<=.)(id|name)$", "", key(cell)) in _NOUNS or _NOUNS.issuperset(words):
        return True
    return len(words) > 1 and words[-1] in ("id", "ids", "name", "names")


def is_aside(cell: str) -> bool:
    """Whether this header announces a year, an id, a note or the like."""
    return not _ASIDE_NOUNS.isdisjoint(_words(cell)[-1:])


def names_row_counter(cell: str) -> bool:
    return key(cell) in _ROW_COUNTERS


def _words(cell: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(cell)]
