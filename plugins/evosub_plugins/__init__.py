"""The built-in strategies, operators, seeds, feature maps and rules.

They use only evosub's public names.
"""

import lazy_loader

# The names are in __init__.pyi. A saved model needs only rules and feature maps, which are quick
# to import, so each module is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
