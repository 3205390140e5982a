"""The genetic algorithm: individuals, their evaluation, and the loop."""
