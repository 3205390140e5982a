"""Draws the README's picture: python benchmarks/picture.py docs/picture.png."""

import sys

import numpy as np
from matplotlib.figure import Figure

from evosub import EvolvedSubspaceClassifier, MutualSubspaceClassifier, load_digit_sets, plots

train, test = load_digit_sets(test_size=5)
figure = Figure((10, 2.8), layout="constrained")
left, *axes = figure.subplots(1, 3, width_ratios=(2, 3, 3))
rows = [np.hstack(np.pad(train.sets[i], ((0, 0), (2, 2), (1, 1)))) for i in (0, 8, 16, 28)]
left.imshow(np.vstack(rows), cmap="gray_r")
left.set(title="Each row is a set", xticks=[], yticks=[])
models = {
    "Plain subspaces": MutualSubspaceClassifier(),
    "In evolved spaces": EvolvedSubspaceClassifier(random_state=0),
}
for (title, model), ax in zip(models.items(), axes):
    similarity = model.fit(train.sets, train.labels).similarity_matrix(test.sets)
    plots.overlap(similarity, test.labels, train.labels, ax=ax).set_title(title)
figure.savefig(sys.argv[1], dpi=110)
