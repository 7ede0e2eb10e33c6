"""A `cached_property` for which threads don't queue, as from Python 3.12.

Before that, all objects of a class share one lock. Of several models, only one would be matched at a time.
"""

import functools
from contextlib import nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    cached_property = functools.cached_property  # noqa: TID251
else:

    class cached_property(functools.cached_property):  # noqa: TID251
        def __init__(self, function):
            super().__init__(function)
            self.lock = nullcontext()
