"""A memo lasts for one piece of work, so that no secret outlives it."""

import weakref

from mcp_hub_mcp.runtime.memo import memoized, memoizing


class Value:
    pass


@memoized
def made_from(argument):
    return Value()


def test_results_are_shared_within_the_outermost_block_and_nowhere_else():
    with memoizing():
        with memoizing():
            first = made_from("a")
        assert made_from("a") is first
        assert made_from("b") is not first
    assert made_from("a") is not first


def test_no_argument_is_kept_afterwards():
    secret = Value()
    with memoizing():
        made_from(secret)
    reference = weakref.ref(secret)
    del secret
    assert reference() is None
