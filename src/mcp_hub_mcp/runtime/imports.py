"""Keeping the garbage collector out of the way of start-up."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For a block of large imports.

    They make hundreds of thousands of objects that live as long as the process. The collector would scan them
    again and again while they are made, and later at each full collection and at exit. So it is paused in the
    block, and afterwards told to leave alone all that exists by then.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
