"""Renders templates as responses: escaped, and under a policy that allows only our own style and script."""

import base64
import hashlib
import re
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.toolkit.text import counted


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath(name).read_text(encoding="utf-8"))


def _csp_hash(source: str) -> str:
    """How a Content-Security-Policy names one inline style or script."""
    digest = hashlib.sha256(source.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


# They go inside each page, because a browser without credentials could not fetch them.
_STYLE = _asset("style.css")
_SCRIPT = _asset("copy.js")

_HEADERS = {
    "content-security-policy": (
        f"default-src 'none'; style-src {_csp_hash(_STYLE)}; script-src {_csp_hash(_SCRIPT)}; img-src data:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",  # a repository's host need not learn what was searched for
    "x-content-type-options": "nosniff",
}


def _is_web_address(url: str) -> bool:
    return re.fullmatch(r"https?://\S+", url, re.IGNORECASE) is not None


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(name=NAME, version=__version__, style=_STYLE, script=_SCRIPT)
_templates.filters["counted"] = counted
_templates.tests["web_address"] = _is_web_address


def render_page(template: str, status_code: int, values: dict[str, Any]) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status_code, _HEADERS)
