"""The blend's sources, gathered into the few kinds of evidence that a person would name."""

PRIOR = "what is usual among the labelled nodes"
OWN = "its own features"
ALIKE = "labelled nodes with features like its own"
NETWORKS = "its features, read with those of its neighbours"

# By the start of a source's name.
_WORDS = {
    ("prior", "constant"): PRIOR,
    ("bayes", "linear"): OWN,
    ("ridge", "nearest", "telling_words", "relevant", "steps"): ALIKE,
    ("smoothing", "magnetic", "context"): NETWORKS,
    ("hyperedges", "hyperedge_effects"): "the labels in its hyperedges",
    ("labels", "label_odds", "spreading"): "the labels nearby",
    ("beliefs",): "what is known or predicted of its neighbours",
    ("successors",): "labelled nodes that lead to the same nodes",
    ("predecessors",): "labelled nodes that the same nodes lead to",
    ("flow",): "the labels up and down stream",
    ("degrees",): "how many links it and its neighbours have",
    ("lengths",): "how many features it and its neighbours have",
}


def kind_of(source: str) -> str:
    """In plain words."""
    return next((words for starts, words in _WORDS.items() if source.startswith(starts)), source)


def without_features(kind: str) -> str:
    """The same for a model that knows a node by its hyperedges."""
    return kind.replace("features", "hyperedges")
