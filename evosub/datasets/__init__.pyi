from .digits import load_digit_sets as load_digit_sets
from .public import DOWNLOADS as DOWNLOADS
from .public import load_aloi as load_aloi
from .public import load_coil20 as load_coil20
from .public import load_coil100 as load_coil100
from .public import load_eth80 as load_eth80
