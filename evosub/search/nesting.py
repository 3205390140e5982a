"""Repeating a finished search, briefly and on less data, so that its accuracy can be estimated."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

from numpy.random import Generator

from evosub.search.breeding import Operators
from evosub.search.committee import Ballot
from evosub.search.election import Election
from evosub.search.evaluator import Evaluator
from evosub.search.loop import Search

# The short searches together score this share of as many candidates as the whole search did. But
# each gets its first population, up to this many candidates.
SHARE, MAX_FOUNDERS = 0.5, 40


def short_search(
    whole: Search,
    begin: Callable[[Election, Operators, Generator], Search],
    evaluator: Evaluator | None,
    n_folds: int,
) -> Ballot:
    """Search as `whole` did, with this evaluator and a smaller budget, and return the committee.

    `begin` makes a new search. It gets no warm start, whose individuals may have been chosen on any
    of the sets, and no callbacks. Without an evaluator nothing can be chosen, so the first
    individuals all vote.
    """
    election = replace(whole.election, evaluator=evaluator or whole.evaluator)
    operators = replace(whole.operators, warm=[])
    search = begin(election, operators, deepcopy(whole.beginning or whole.rng))
    n_founders = min(whole.history[0]["evaluations"], MAX_FOUNDERS)
    search.max_evaluations = max(n_founders, int(SHARE * len(whole.evaluator.cache) / n_folds))
    with operators.borrowed():
        if evaluator is None:
            members = search.founders(search.population_size)[: election.size]
            return election.ballot(members, [1] * len(members))
        search.run([lambda search: search.generation >= whole.generation])
    return election.ballot(*election.choose(search.candidates))
