from evosub.testing import check_fitness, check_mutation, check_seed


def test_contracts():
    check_fitness("worst-class")
    check_mutation("shorten")
    check_seed("variance")
