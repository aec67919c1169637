"""Lays points of many dimensions out in a plane, so that those that lie together stay together."""

import numpy as np
from scipy.spatial.distance import cdist

_LANDMARKS = 200
_PERPLEXITY = 16
_NEAREST = 8  # landmarks that place a point
_BLUR = 0.02  # equal points then make a patch that shows how many they are


def in_plane(points: np.ndarray, seed: int = 0) -> np.ndarray:
    """``[N, 2]`` coordinates from 0 to 1, for rows of about unit length.

    A projection has room for three groups and piles up the others, so this is t-SNE. To keep it
    quick it lays out only some landmarks, and each point is put among those nearest to it.
    """
    from sklearn.cluster import KMeans
    from sklearn.manifold import TSNE

    if len(points) == 1:
        return np.full((1, 2), 0.5)
    points = np.pad(points, ((0, 0), (0, 2)))
    deviation = _BLUR / points.shape[1] ** 0.5
    random = np.random.default_rng(seed)
    points = points + random.normal(0, deviation, points.shape)
    if len(points) <= _LANDMARKS:
        perplexity = np.clip(len(points) / 8, 1, _PERPLEXITY)
        gentle = TSNE(perplexity=perplexity, early_exaggeration=2, random_state=seed)
        places = gentle.fit_transform(points)
    else:
        k_means = KMeans(_LANDMARKS, n_init=1, max_iter=5, random_state=seed)
        landmarks = k_means.fit(points).cluster_centers_
        quick = TSNE(perplexity=_PERPLEXITY, min_grad_norm=3e-3, random_state=seed)
        places = quick.fit_transform(landmarks)
        places = _among_landmarks(points, landmarks, places, random)
    places = places.astype(float) - places.min(0)
    return places / places.max()


def _among_landmarks(
    points: np.ndarray, landmarks: np.ndarray, places: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    from sklearn.neighbors import NearestNeighbors

    distances, nearest = NearestNeighbors(n_neighbors=_NEAREST).fit(landmarks).kneighbors(points)
    # A landmark that the plane has put far away must not drag a point into the void between.
    gaps = cdist(places, places)
    usual_gap = np.median(np.sort(gaps)[:, _NEAREST])
    closeness = np.exp(-np.square(gaps / usual_gap))[nearest[:, :1], nearest]
    weights = closeness / (distances + 1e-9) ** 2
    means = (weights[..., None] * places[nearest]).sum(1) / weights.sum(1, keepdims=True)
    return means + random.normal(0, usual_gap / 8, means.shape)  # or they hide behind a landmark
