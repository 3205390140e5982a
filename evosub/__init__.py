"""Classify sets of vectors with subspace methods and an evolved discriminative space."""

import lazy_loader

# The names and their modules are in __init__.pyi. Each is imported on first use, which keeps the
# command line quick to start.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
