"""Requests and answers as the Hub's FastAPI and PostgreSQL treat them."""

import json
import re
from datetime import UTC, datetime
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from mock_hub.files import Record

T = TypeVar("T")


class Json(JSONResponse):
    """JSON as compact as the Hub's."""

    def render(self, content: object) -> bytes:
        # Lenient about NaN and lone surrogates, so that a test can serve them.
        text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-8", "backslashreplace")


class InvalidInputError(Exception):
    """FastAPI refused the input: 422."""

    def __init__(self, kind: str, where: list[object], message: str, given: object, **extra: object) -> None:
        self.detail = [{"type": kind, "loc": where, "msg": message, "input": given, **extra}]


class DatabaseError(Exception):
    """The Hub passed the input on, and PostgreSQL refused it: 500."""


async def error_response(request: Request, error: Exception) -> Response:
    """The response that the Hub gives for an exception in a handler."""
    if isinstance(error, InvalidInputError):
        return Json({"detail": error.detail}, 422)
    if isinstance(error, HTTPException):
        return Json({"detail": error.detail}, error.status_code, error.headers)
    return PlainTextResponse("Internal Server Error", 500, {"connection": "close"})


def path_id(request: Request) -> int:
    return _integer(request.path_params["id"], ["path", "mcp_server_id"])


def query_int(request: Request, name: str, default: int, *, at_most: int | None = None) -> int:
    given = request.query_params.get(name)
    if given is None:
        return default
    value = _integer(given, ["query", name])
    if at_most is not None and value > at_most:
        message = f"Input should be less than or equal to {at_most}"
        raise InvalidInputError("less_than_equal", ["query", name], message, given, ctx={"le": at_most})
    return value


async def search_body(request: Request) -> Record:
    """The body of a search request, validated as FastAPI would."""
    raw = await request.body()
    if not raw:
        raise InvalidInputError("missing", ["body"], "Field required", None)
    try:
        body = json.loads(raw)
    except ValueError as error:
        raise InvalidInputError(
            "json_invalid", ["body", getattr(error, "pos", 0)], "JSON decode error", {}
        ) from error
    if not isinstance(body, dict):
        message = "Input should be a valid dictionary or object to extract fields from"
        raise InvalidInputError("model_attributes_type", ["body"], message, body)
    if "keyword" not in body:
        raise InvalidInputError("missing", ["body", "keyword"], "Field required", body)
    if not isinstance(body["keyword"], str):
        raise InvalidInputError(
            "string_type", ["body", "keyword"], "Input should be a valid string", body["keyword"]
        )
    return body


def limit_offset(rows: list[T], limit: int, offset: int = 0) -> list[T]:
    """SQL's LIMIT and OFFSET."""
    if not (0 <= limit < 2**63 and 0 <= offset < 2**63):
        raise DatabaseError
    return rows[offset : offset + limit]


def ilike(keyword: str) -> re.Pattern[str]:
    """`ILIKE '%keyword%'` as a pattern to `match` against lower-cased text."""
    if "\0" in keyword:
        raise DatabaseError
    runs = [""]
    # A trailing backslash escapes the Hub's own closing %, which then anchors the match at the end.
    for token in re.findall(r"\\.|.", f"{keyword.lower()}%", re.DOTALL):
        if token == "%":
            runs.append("")
        else:
            runs[-1] += "." if token == "_" else re.escape(token[-1])
    # Atomic groups: the first place a run fits is always the best, and many % would backtrack for ever.
    ending = rf".*{runs[-1]}\Z" if runs[-1] else ""
    return re.compile("".join(f"(?>.*?{run})" for run in runs[:-1]) + ending, re.DOTALL)


def time_key(value: object) -> float:
    """A time as a sort key. A malformed one counts as the oldest."""
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        return float("-inf")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _integer(given: str, where: list[object]) -> int:
    if not re.fullmatch(r"\s*[+-]?[0-9]{1,4000}\s*", given):
        message = "Input should be a valid integer, unable to parse string as an integer"
        raise InvalidInputError("int_parsing", where, message, given)
    return int(given)
