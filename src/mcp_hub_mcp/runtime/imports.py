"""Making the large imports at start-up quicker. benchmarks/startup.py measures the result."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Pauses the garbage collector for a block of imports, and exempts all that exists afterwards.

    Imports make hundreds of thousands of objects that live as long as the process. The collector would scan
    them again and again while they are made, then at each full collection, and at exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def deferred_model_builds() -> Iterator[None]:
    """Gives pydantic's `defer_build` option to every model that is defined in the block.

    Such a model builds its validator when it is first used. The MCP SDK defines hundreds of models, for every
    message of every protocol version, and a server uses a few. It has no switch for this, but a model inherits
    its options from `BaseModel` at the moment that it is defined.
    """
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]


def import_sdk() -> None:
    """Imports the MCP SDK in half the time that a plain import takes. Call it before whatever would import it."""
    with without_garbage_collection(), deferred_model_builds():
        import mcp  # noqa: F401
