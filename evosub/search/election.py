"""Turning the candidates of a search into the model that predicts.

A niche is a group of individuals with the same main seed, dimension, feature map and rule. Its
champion is the fittest individual that it has had.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from evosub.model.model import Model
from evosub.search import estimate
from evosub.search.committee import Ballot, most_helpful
from evosub.search.estimate import ShortSearch
from evosub.search.evaluator import Evaluator
from evosub.search.individual import Individual
from evosub.search.outcome import Outcome


class Candidates(NamedTuple):
    """The individuals that a search has to offer at one moment."""

    champions: list[Individual]  # fittest first
    recent: list[Individual]
    front: list[Individual]


class Committee(NamedTuple):
    """The individuals that vote, fittest first, with their model and their held-out scores."""

    members: list[Individual]
    votes: list[int]
    model: Model
    held_out: Outcome


@dataclass
class Election:
    """How a search chooses its committee.

    Attributes
    ----------
    size : int
        The largest number of votes.
    pick : callable or None
        Chooses one individual of the Pareto front, which then votes alone.
    complementary : bool
        Choose the members that help each other most. Otherwise the champions of the better half of
        the niches get one vote each.
    probability : bool
        Calibrate the model's scores into probabilities.
    """

    evaluator: Evaluator
    size: int
    pick: Callable[[list[Individual]], Any] | None
    complementary: bool
    probability: bool

    def choose(self, candidates: Candidates) -> tuple[list[Individual], list[int]]:
        """Return the individuals that vote, fittest first, and how many votes each has."""
        champions = candidates.champions
        if not champions:
            names = " or ".join(part.name for part in self.evaluator.objectives)
            raise ValueError(f"{names} gave NaN for every individual")
        if self.pick is not None:
            chosen = self.pick(list(candidates.front))
            if not isinstance(chosen, Individual):
                raise ValueError(f"pick must return one of the individuals; got {chosen!r}")
            return [chosen], [1]
        if not self.complementary:
            members = champions[: min(self.size, (len(champions) + 1) // 2)]
            return members, [1] * len(members)
        # The fittest individual comes first, and then in turn whichever helps the committee most.
        eligible = [*{one.key: one for one in [*champions, *candidates.recent]}.values()]
        votes = Counter(most_helpful(self.evaluator.outcomes(eligible), self.size, again=True))
        places = sorted(votes, key=lambda i: -eligible[i].fitness.values[0])
        return [eligible[i] for i in places], [votes[i] for i in places]

    def ballot(self, members: list[Individual], votes: list[int]) -> Ballot:
        return Ballot.of(self.evaluator, members, votes, even=self.probability)

    def seat(
        self,
        members: list[Individual],
        votes: list[int],
        names: list[str] | None = None,
        search: ShortSearch | None = None,
    ) -> Committee:
        """Build and calibrate the model in which these individuals vote.

        `names` are those of the training sets. `search` repeats the search on less data. Without
        it, the model states no accuracy.
        """
        evaluator, ballot = self.evaluator, self.ballot(members, votes)
        model = evaluator.model(members, votes)
        for member, spread in zip(model.members, ballot.spreads):
            member.spread = spread
        model.names = names
        estimate.measure(model, evaluator, ballot, search, self.probability)
        (best,) = evaluator.outcomes(members[:1])
        held_out = Outcome(ballot.tally(evaluator), best.targets, best.classes, best.n_genes)
        return Committee(members, votes, model, held_out)
