"""A search that resumes from a checkpoint ends exactly as one that was never stopped."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from evosub import AutoSubspaceClassifier, EvolvedSubspaceClassifier

STRATEGIES = ["ga", "nsga2", "cma-es", "de", "pso", "random"]
STEP = 0.3


class Fuse:
    """The separation as a fitness. It counts its calls, and has a Ctrl-C at one of them."""

    calls, limit = 0, None

    def __call__(self, outcome):
        Fuse.calls += 1
        if Fuse.calls == Fuse.limit:
            raise KeyboardInterrupt
        return outcome.separation


def scaled(individual, rng, step):
    return [gene.scaled(np.exp(step * rng.normal())) for gene in individual]


def annealed(individual, rng, context):
    return scaled(individual, rng, 1.1 - context.progress)


def self_adaptive(individual, rng):
    individual.step = getattr(individual, "step", 0.3) * np.exp(rng.normal())
    return scaled(individual, rng, individual.step)


@dataclass
class Cooling:
    step: float = 1.0

    def __call__(self, individual, rng):
        self.calls = getattr(self, "calls", 0) + 1
        return scaled(individual, rng, self.step / self.calls)


@pytest.fixture
def make(small, tmp_path):
    base = {"fitness": Fuse(), "mutation": annealed, "committee": 3, "n_generations": 6}
    return lambda **more: small(**base | {"checkpoint": tmp_path / "run"} | more)


def interrupt(model, data, calls=30):
    Fuse.calls, Fuse.limit = 0, calls
    with pytest.raises(KeyboardInterrupt):
        model.fit(data.X, data.y)
    Fuse.calls, Fuse.limit = 0, None


def assert_same(resumed, whole, data):
    for name in "history_", "lineage_", "population_", "committee_", "front_", "stop_reason_":
        assert getattr(resumed, name) == getattr(whole, name)
    assert_array_equal(resumed.class_scores(data.test), whole.class_scores(data.test))


@pytest.mark.parametrize(
    "settings",
    [
        *(lambda name=name: {"strategy": name} for name in STRATEGIES),
        lambda: {"mutation": self_adaptive},
        lambda: {"mutation": Cooling()},
        lambda: {"max_evaluations": 47},
        lambda: {"weighted": True, "rules": ["nearest", "discriminant"]},
        lambda: {"strategy": "nsga2", "fitness": [Fuse(), lambda outcome: -outcome.n_genes]},
        lambda: {"fitness": lambda outcome: Fuse()(outcome) - 0.01 * len(outcome.individual)},
    ],
)
@pytest.mark.usefixtures("without_estimate")
def test_after_ctrl_c(data, make, settings):
    interrupt(make(**settings()), data)
    resumed = make(**settings()).fit(data.X, data.y)
    assert Fuse.calls < resumed.n_evaluations_
    assert_same(resumed, make(**settings(), checkpoint=None).fit(data.X, data.y), data)
    Fuse.calls = 0
    assert_same(make(**settings()).fit(data.X, data.y), resumed, data)
    assert Fuse.calls <= 6  # only the probes


def test_without_a_random_state_the_run_goes_on_as_it_began(data, make):
    begun = make(random_state=None, n_generations=3).fit(data.X, data.y).history_
    assert make(random_state=None).fit(data.X, data.y).history_[:4] == begun


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_budget_that_ended_within_a_generation_can_be_raised(data, make, strategy):
    settings = {"strategy": strategy, "mutation": self_adaptive}
    for budget in 1, 5, 29, 29, 50:
        resumed = make(**settings, max_evaluations=budget).fit(data.X, data.y)
        whole = make(**settings, max_evaluations=budget, checkpoint=None).fit(data.X, data.y)
        assert_same(resumed, whole, data)
    with pytest.raises(ValueError, match="already at 50 evaluations"):
        make(**settings, max_evaluations=40).fit(data.X, data.y)


def test_an_annealed_run_keeps_its_past_when_it_is_extended(data, make):
    history = make().fit(data.X, data.y).history_
    assert make(n_generations=9).fit(data.X, data.y).history_[:7] == history
    with pytest.raises(ValueError, match="already at generation 9"):
        make().fit(data.X, data.y)


@pytest.mark.parametrize("part", ["mutation", "seeds"])
def test_code_that_reads_other_values_is_refused(data, make, tmp_path, monkeypatch, part):
    def seed(training):
        return np.eye(24)[:, :12] + STEP * np.eye(24)[:, 12:]

    parts = {"mutation": lambda one, rng: scaled(one, rng, STEP), "seeds": [seed, "gds"]}
    model = make(**{part: parts[part]}).fit(data.X, data.y)
    saved = (tmp_path / "run").read_bytes()
    monkeypatch.setitem(globals(), "STEP", 0.6)
    with pytest.raises(ValueError, match="another run"):
        model.fit(data.X, data.y)
    assert (tmp_path / "run").read_bytes() == saved


@pytest.mark.parametrize("what", ["population", "operator", "rate"])
def test_callbacks_that_steer(data, make, what):
    def steered(**more):
        mutation = Cooling()

        def steer(search):
            if search.generation == 1 and what == "population":
                search.population[-1] = search.population[0].with_genes(search.population[0][:5])
            if search.generation == 1 and what == "operator":
                mutation.step = 2
            if search.generation == 1 and what == "rate":
                search.crossover_rate += 1e-9  # no population shows this
            rates.append(search.crossover_rate)

        return make(mutation=mutation, callbacks=steer, **more)

    rates = []
    interrupt(steered(), data, 40)
    resumed, rate = steered().fit(data.X, data.y), rates[-1]
    assert_same(resumed, steered(checkpoint=None).fit(data.X, data.y), data)
    assert rate == rates[-1]


def test_a_warm_start_resumes_and_is_extended(data, make, tmp_path):
    def warm(checkpoint, random_state=0):
        model = make(checkpoint=None, mutation=self_adaptive, random_state=random_state)
        model.fit(data.test, data.y_test)
        return model.set_params(warm_start=True, checkpoint=checkpoint, random_state=0)

    interrupt(warm(tmp_path / "run"), data)
    resumed = warm(tmp_path / "run").fit(data.X, data.y)
    assert_same(resumed, warm(None).fit(data.X, data.y), data)
    longer = warm(None).set_params(n_generations=8).fit(data.X, data.y)
    assert_same(resumed.set_params(n_generations=8).fit(data.X, data.y), longer, data)
    with pytest.raises(ValueError, match="warm start"):
        warm(tmp_path / "run", random_state=1).set_params(n_generations=8).fit(data.X, data.y)


@pytest.mark.usefixtures("without_estimate")
def test_auto_resumes(data, tmp_path):
    search = EvolvedSubspaceClassifier(fitness=Fuse(), population_size=12, n_generations=4)
    whole = AutoSubspaceClassifier(search=search, random_state=0)
    resumed = clone(whole).set_params(search__checkpoint=tmp_path / "run")
    interrupt(resumed, data, 25)
    resumed.fit(data.X, data.y)
    assert Fuse.calls < resumed.n_evaluations_
    whole.fit(data.X, data.y)
    assert_array_equal(resumed.predict_proba(data.test), whole.predict_proba(data.test))
