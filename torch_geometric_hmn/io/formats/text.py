"""Texts as a hypergraph: documents are nodes and words are hyperedges."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
import torch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.optional import import_extra
from torch_geometric_hmn.transforms import StdHyperedgeWeight, TfidfEDVW
from torch_geometric_hmn.utils.options import Option

_BLANK_OUT = bytes(b if b > 127 or chr(b).isalpha() else 32 for b in bytes(range(256)).lower())


def from_texts(
    texts: Iterable[str],
    names: Sequence[str] | None = None,
    *,
    stem: bool = False,
    stop_words: str | Collection[str] | None = "english",
    min_df: int = 2,
    max_df: float = 0.2,
    vocabulary: Sequence[str] | None = None,
    features: str | None = "tfidf",
) -> IncidenceData:
    """Builds the document-word hypergraph of the HyperMagNet paper.

    The EDVW is tf-idf, and a word's weight is the standard deviation of its EDVW. A word is a
    run of two or more letters, in lower case. A text with no kept word is an isolated node.

    Args:
        texts: One string per document.
        names: The documents' names. Their positions by default.
        stem: Reduce words to their Porter stem, as the paper does. Needs the ``text`` extra.
        stop_words: Words to leave out: ``'english'``, a collection, or ``None``.
        min_df: Leave out words that are in fewer documents than this.
        max_df: Leave out words that are in a greater share of the documents than this.
        vocabulary: Keep exactly these words, in this order, whatever their frequency. Pass an
            earlier result's ``hyperedge_names`` to give new documents the same features.
        features: What the sparse ``x`` holds: ``'tfidf'``, ``'counts'``, or ``None`` for no ``x``.
    """
    if isinstance(texts, str):
        raise TypeError("texts is one string: pass a list with one string per document")
    if isinstance(texts, Mapping) or getattr(texts, "ndim", 1) > 1:  # they iterate over their keys
        raise TypeError(f"texts is a {type(texts).__name__}: pass the texts and their names apart")
    if not 0 < max_df <= 1:
        raise ValueError(f"max_df is a share of the documents, in (0, 1], but is {max_df}")
    if 0 < min_df < 1:
        raise ValueError(f"min_df is a number of documents, not a share, but is {min_df}")
    if features not in ("tfidf", "counts", None):
        raise ValueError(f"features is {features!r}: use 'tfidf', 'counts' or None")
    counts, tokens = _count_tokens(texts)
    num_documents = counts.shape[0]
    given = list(range(num_documents) if names is None else names)
    if absent := [i for i, name in enumerate(given) if pd.isna(name) is True]:
        raise ValueError(f"text {absent[0]} has the name {given[absent[0]]}: give it a real one")
    names = list(map(str, given))
    if len(names) != num_documents:
        raise ValueError(f"got {len(names)} names for {num_documents} texts: give one per text")

    ignored = _stop_words(stop_words)
    reduce: Callable[[str], str] = str
    if stem:
        reduce = import_extra("nltk.stem.porter", "text").PorterStemmer().stem
    # One search finds the words of all tokens, and the blanks that show whose they are.
    found = pa.array(_words_and_blanks(" ".join(tokens) + " ")).dictionary_encode()
    distinct = found.dictionary.to_pylist()
    stems = {word: reduce(word) for word in distinct if word != " " and word not in ignored}
    words = sorted(set(stems.values())) if vocabulary is None else list(vocabulary)
    column = {word: i for i, word in enumerate(words)}
    ids = found.indices.to_numpy()
    columns = np.array([column.get(stems.get(word, " "), -1) for word in distinct])[ids]
    ends = np.cumsum(columns >= 0)[ids == distinct.index(" ")][: len(tokens)]
    counts = counts @ _count_matrix(columns[columns >= 0], np.append(0, ends), len(words))

    if vocabulary is None:
        frequency = np.bincount(counts.indices, minlength=len(words))
        kept = np.flatnonzero((frequency >= min_df) & (frequency <= max_df * num_documents))
        if not len(kept):
            raise InputError(
                f"no word is in at least {min_df} and at most {max_df:.0%} of the "
                f"{num_documents} texts: lower min_df or raise max_df, as with ",
                Option("max_df", 1.0),
            )
        counts, words = counts[:, kept], [words[i] for i in kept]
    counts.sort_indices()
    entries = counts.tocoo()
    data = IncidenceData(
        hyperedge_index=torch.from_numpy(np.stack([entries.row, entries.col])).long(),
        incidence_weight=torch.from_numpy(entries.data).to(torch.get_default_dtype()),
        num_nodes=num_documents,
        num_hyperedges=len(words),
        node_names=names,
        hyperedge_names=words,
    )
    occurrences = data.incidence_weight
    data = StdHyperedgeWeight()(TfidfEDVW()(data))
    if not data.hyperedge_weight.any():  # one document has no spread
        data.hyperedge_weight = torch.ones_like(data.hyperedge_weight)
    if features:
        data.x = torch.sparse_coo_tensor(
            data.hyperedge_index,
            data.incidence_weight if features == "tfidf" else occurrences,
            counts.shape,
            is_coalesced=True,
            check_invariants=False,
        )
    return data


def _count_tokens(texts: Iterable[str]) -> tuple[scipy.sparse.csr_array, list[str]]:
    """Counts runs of ASCII letters and other scripts' bytes: much faster than matching words."""
    cleaned = []
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"text {position} is {text!r:.40}, not a string: use '' for no text")
        cleaned.append(text.encode(errors="replace").translate(_BLANK_OUT))
    rows = pc.ascii_split_whitespace(pa.array(cleaned, pa.large_string()))
    tokens = rows.values.dictionary_encode()
    counts = _count_matrix(
        tokens.indices.to_numpy(), rows.offsets.to_numpy(), len(tokens.dictionary)
    )
    return counts, tokens.dictionary.to_pylist()


def _words_and_blanks(text: str) -> list[str]:
    """Runs of two or more letters in any script, in lower case, and the blanks between them."""
    text = unicodedata.normalize("NFC", text.lower())
    # Many scripts write vowels as marks, which are no letters to `re`.
    marks = (
        "" if text.isascii() else "".join(c for c in set(text) if unicodedata.category(c)[0] == "M")
    )
    letter = r"[^\W\d_]"
    return re.findall(f"{letter}(?:{letter}|[{marks}])+| " if marks else f"{letter}{{2,}}| ", text)


def _count_matrix(columns: np.ndarray, ptr: np.ndarray, width: int) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((np.ones(len(columns)), columns, ptr), (len(ptr) - 1, width))


def _stop_words(choice: str | Collection[str] | None) -> Collection[str]:
    if not isinstance(choice, str):
        return {word.lower() for word in choice or ()}
    if choice != "english":
        raise ValueError(f"stop_words is {choice!r}: use 'english', a list of words, or None")
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return ENGLISH_STOP_WORDS
