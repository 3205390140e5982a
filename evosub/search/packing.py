"""Individuals as plain data, for checkpoints and model files."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evosub.search.individual import Gene, Individual, Pool


def pack(individuals: Sequence[Individual]) -> dict[str, Any]:
    """Each distinct gene is written once. Attributes that are not plain data are left out."""
    genes: dict[Gene, int] = {}
    numbers = [genes.setdefault(gene, len(genes)) for one in individuals for gene in one]
    seeds = {seed: i for i, seed in enumerate(dict.fromkeys(gene.seed for gene in genes))}
    turned = [i for gene, i in genes.items() if gene.vector]
    return {
        "seeds": list(seeds),
        "gene_seeds": np.array([seeds[gene.seed] for gene in genes], np.int32),
        "gene_directions": np.array([gene.direction for gene in genes], np.int32),
        "gene_scales": np.array([gene.scale for gene in genes], float),
        "turned_genes": turned,
        "turned_vectors": np.frombuffer(b"".join(gene.vector or b"" for gene in genes)),
        "turned_lengths": [len(gene.vector) // 8 for gene in genes if gene.vector],
        "genes": np.array(numbers, np.int32),
        "individuals": [
            {
                "n_genes": len(one),
                "features": one.pool.features,
                "traits": one.traits,
                "attributes": {k: v for k, v in one.attributes.items() if is_plain(v)},
                "fitness": list(one.fitness.values),
                "key": one.key,
            }
            for one in individuals
        ],
    }


def unpack(packed: Mapping[str, Any], pools: Mapping[str, Pool]) -> list[Individual]:
    """What `pack` was given, as members of the pools of the same names."""
    parts = np.split(packed["turned_vectors"], np.cumsum(packed["turned_lengths"], dtype=int))
    vectors = dict(zip(packed["turned_genes"], parts))
    columns = (packed[f"gene_{name}"].tolist() for name in ("seeds", "directions", "scales"))
    genes = [
        Gene.restored(packed["seeds"][seed], direction, scale, vectors.get(i))
        for i, (seed, direction, scale) in enumerate(zip(*columns))
    ]
    individuals, start = [], 0
    for row in packed["individuals"]:
        numbers, start = packed["genes"][start : start + row["n_genes"]], start + row["n_genes"]
        one = Individual(map(genes.__getitem__, numbers), pools[row["features"]], row["traits"])
        vars(one).update(row["attributes"])
        one.fitness.values, one.key = row["fitness"], row["key"]
        individuals.append(one)
    return individuals


def is_plain(value: Any) -> bool:
    """Whether an archive can hold it: numbers, text, arrays, and lists and dicts of those."""

    def refuse_objects(item: Any) -> None:
        if not isinstance(item, np.ndarray | np.generic) or item.dtype.hasobject:
            raise TypeError

    try:
        json.dumps(value, default=refuse_objects)
    except (TypeError, ValueError):
        return False
    return True
