"""What the one-call models share: their base class, folds, blend, scaling and file layout."""
