"""Example digits, and the public data sets of the paper, from a local copy or by download.

Each loader of a public data set gives one set per object, its views in natural order, and takes:

path : path-like, optional
    An archive, or a folder with the unpacked files. None downloads the official archive once,
    checks its checksum and keeps it in the user's cache, or in the folder that EVOSUB_CACHE names.
size : int or (height, width)
    The size of the images.
**options
    ``colour`` and ``max_memory``, as for ``load_sets``.
"""

import lazy_loader

# The digits need none of the readers of images and archives, so each module is imported on use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
