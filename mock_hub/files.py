"""Reading the data a mock starts from."""

import json
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar

Record = dict[str, Any]
T = TypeVar("T")

BUNDLED = Path(__file__).parent / "data"


class DataError(ValueError):
    """The data cannot be served. The message is one line."""


def load(source: object, build: Callable[[Any], T], expected: str) -> T:
    """Calls `build` on a JSON file's value, or on a copy of a given one, so that two mocks never share records.

    `expected` describes good data, for the `DataError` that bad data raises.
    """
    label = str(source) if isinstance(source, Path) else "the data"
    try:
        value = json.loads(source.read_bytes()) if isinstance(source, Path) else deepcopy(source)
    except OSError as error:
        raise DataError(f"Cannot read {label}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"Cannot use {label}: it is not JSON ({error}).") from error
    try:
        return build(value)
    except KeyError as error:
        raise DataError(f"Cannot use {label}: {error} is missing. Expected {expected}.") from error
    except (TypeError, AttributeError, ValueError) as error:
        raise DataError(f"Cannot use {label}: {error}. Expected {expected}.") from error


def records(value: object, what: str) -> list[Record]:
    """Returns `value` if it is a list of objects. `what` names it in the error."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise TypeError(f"{what} is not a list of objects")
    return value
