"""What the feature maps must see, and what they must ignore."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from evosub import HOG, GaussianFeatures, Gradients


def test_standardised_gaussian_features_ignore_the_units_of_columns():
    X = np.random.default_rng(0).normal(size=(40, 3))
    plain, scaled = (
        GaussianFeatures(standardise=True).fit_transform(values) for values in (X, X * [1, 50, 0.1])
    )
    assert_allclose(scaled @ scaled.T, plain @ plain.T, atol=1e-4)


@pytest.mark.parametrize("transformer", [Gradients(), Gradients(signed=False), HOG()])
def test_gradient_features_see_the_orientation_and_the_place_of_an_edge(transformer):
    across, down = np.meshgrid(np.arange(24.0), np.arange(24.0))
    features = transformer.transform(np.array([across, down, across > 2, across > 20]))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    assert features[0] @ features[1] < 0.1
    assert features[2] @ features[3] < 0.1
    assert min(features[0] @ features[2], features[0] @ features[3]) > 0.3
