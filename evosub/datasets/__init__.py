"""Example digits, and the public data sets of the paper, from a local copy or by download.

``DOWNLOADS`` maps the name of each official archive to its address and its checksum. A download is
checked against that checksum.
"""

import lazy_loader

# The digits need none of the readers of images and archives, so each module is imported on use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
