import random

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from torch_geometric_hmn.io import from_texts

WORDS = [
    "the",
    "Cars",
    "car",
    "running",
    "runs,",
    "ran",
    "e-mail",
    "café",
    "CAFÉ—Über",
    "x",
    "42",
    "b2b",
    "orbit.",
    "ORBITS",
    "(moon)",
    "and",
]


@pytest.mark.parametrize("seed", range(3))
def test_equals_scikit_learn(seed):
    rng = random.Random(seed)
    texts = [" ".join(rng.choices(WORDS, k=rng.randrange(6))) for _ in range(40)]
    settings = {"min_df": 2, "max_df": 0.25, "stop_words": "english"}
    vectorizer = TfidfVectorizer(token_pattern=r"[^\W\d_]{2,}", **settings)
    expected = vectorizer.fit_transform(texts).toarray()
    data = from_texts(texts, **settings)
    assert data.hyperedge_names == list(vectorizer.get_feature_names_out())
    np.testing.assert_allclose(data.x.to_dense(), expected, atol=1e-6)
    np.testing.assert_allclose(data.incidence_weight, expected[*data.hyperedge_index], atol=1e-6)
    spread = [column[column > 0].std() for column in expected.T]
    np.testing.assert_allclose(data.hyperedge_weight, spread, atol=1e-6)
    counts = CountVectorizer(token_pattern=r"[^\W\d_]{2,}", **settings).fit_transform(texts)
    np.testing.assert_equal(
        from_texts(texts, features="counts", **settings).x.to_dense().numpy(), counts.toarray()
    )


def test_stems_merge_and_a_vocabulary_fixes_the_columns():
    pytest.importorskip("nltk")
    data = from_texts(["cars running", "a car runs car", ""], "abc", stem=True, max_df=1.0)
    assert (data.hyperedge_names, data.node_names) == (["car", "run"], ["a", "b", "c"])
    new = from_texts(["run, moon"], stem=True, vocabulary=data.hyperedge_names, features="counts")
    assert torch.equal(new.x.to_dense(), torch.tensor([[0.0, 1.0]]))


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("one text",), "one string"),
        (({"first name": "a text"},), "texts is a dict"),
        ((pd.DataFrame({"body": ["a text"]}),), "texts is a DataFrame"),
        ((["a", None],), "text 1 is None"),
        ((["aa", "bb"], ["n"]), "1 names for 2 texts"),
        ((["aa", "bb"],), "lower min_df"),
        ((["", "1"],), "no word"),
        (([],), "no word"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        from_texts(*arguments)


def test_words_keep_their_accents_and_vowel_marks():
    data = from_texts(["cafe\u0301 हिन्दी", "Café हिन्दी", "भाषा"], max_df=1.0)
    assert data.hyperedge_names == ["café", "हिन्दी"]
    with pytest.raises(ValueError, match="not a share"):
        from_texts(["aa"], min_df=0.1)
