"""Mutations and strategies on the twelve tasks: python benchmarks/study.py FOLDER [N_JOBS].

Every search has the same budget, and the controls are random search and the unevolved population.
The search is over plain subspaces, whose weights are what these parts change.
FOLDER gets the tables as Markdown, the HTML reports, and the checkpoint that the same command
resumes from. The critical-difference diagrams go to docs/.
"""

import sys
from pathlib import Path
from typing import Any

import yardstick
from matplotlib.figure import Figure

from evosub import EvolvedSubspaceClassifier, compare, plots

N_EVALUATIONS, MOST_SPLITS = 100, 3
DOCS = Path(__file__).resolve().parent.parent / "docs"
# Each list starts with the default, so both studies have the same controls, which run only once.
STUDIES = {
    "mutations": ("mutation", ("smooth", "drop", "insert", "swap", "rescale", "rotate", "mix")),
    "strategies": ("strategy", ("ga", "cma-es", "de", "pso")),
}


def data_sets() -> dict[str, list[Any]]:
    """The first splits of each task, as pairs of a training part and a test part."""
    return {
        name: [
            ((split.train, split.y_train, split.groups), (split.test, split.y_test))
            for split in splits[:MOST_SPLITS]
        ]
        for name, splits in yardstick.load()[0].items()
    }


def main(folder: Path, n_jobs: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tasks = data_sets()
    for title, (part, names) in STUDIES.items():
        ranking = compare(
            {name: EvolvedSubspaceClassifier(weighted=False, **{part: name}) for name in names},
            tasks,
            max_evaluations=N_EVALUATIONS,
            controls=True,
            curves=True,
            checkpoint=folder / "runs.npz",
            n_jobs=n_jobs,
            verbose=True,
        )
        print(f"## {title.capitalize()}\n\n{ranking.to_markdown(folder / f'{title}.md')}")
        figure = Figure((7, 2.8), layout="constrained")
        plots.critical_difference(ranking, ax=figure.subplots())
        figure.savefig(DOCS / f"{title}.png", dpi=130)
        ranking.to_html(folder / f"{title}.html", f"{title.capitalize()} on the twelve tasks")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else -1)
