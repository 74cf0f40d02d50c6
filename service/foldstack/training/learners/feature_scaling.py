"""Scaling and whitening of features, for learners that treat all directions alike."""

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from foldstack.arrays import Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData


def relevance_scales(rows: TrainingData, focus: float) -> Vector:
    """Return scales that favour features which separate the classes, so the rest add less noise."""
    centre = rows.matrix.mean(axis=0)
    variances = variances_of(rows.matrix)
    between = np.bincount(rows.strata) @ (_class_means(rows) - centre) ** 2
    shares = between / len(rows) / np.maximum(variances, 1e-12)
    scales = (shares + 0.01 * shares.max() + 1e-12) ** (focus / 2)
    return scales / np.sqrt((scales**2).mean())


def variances_of(features: Matrix) -> Vector:
    return mean_variance_axis(features, 0)[1] if issparse(features) else features.var(axis=0)


def whitening(rows: TrainingData, strength: float) -> Matrix:
    """Return a matrix that shrinks the directions of within-class variance, which tell least."""
    within = rows.matrix - _class_means(rows)[rows.strata]
    variances, axes = np.linalg.eigh(within.T @ within / len(rows))
    average = max(variances.mean(), 1e-12)
    scales = (np.maximum(variances, 0) / average + 0.01) ** (-strength / 2)
    stretched = max((variances * scales**2).mean(), 1e-12)
    return (axes * scales) @ axes.T * np.sqrt(average / stretched)


def _class_means(rows: TrainingData) -> Matrix:
    members = np.eye(rows.strata.max() + 1)[rows.strata]
    return members.T @ rows.matrix / members.sum(axis=0)[:, None]
