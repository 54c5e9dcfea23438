"""The page that checks a pasted config. It may hold secrets, so it is only ever posted, and is not kept."""

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.errors import BusyError, CallerError
from mcp_hub_mcp.install import CLIENTS
from mcp_hub_mcp.usecases.check import check_with_catalog
from mcp_hub_mcp.web.catalog.target import remembered_client, target_of
from mcp_hub_mcp.web.catalog.visit import CatalogPage
from mcp_hub_mcp.web.forms import read_form

_MAX_FORM_KIB = 1536  # the checker's 500,000 characters, if each is encoded as three


class CheckPage(CatalogPage):
    async def show(self, request: Request) -> Response:
        values = {"client": remembered_client(request), "system": target_of(request).system}
        return self._frame.render(request, "catalog/check.html", text="", found=None, refusal=None, **values)

    async def submit(self, request: Request) -> Response:
        form = await read_form(request, _MAX_FORM_KIB)
        text = form.get("config", "").replace("\r\n", "\n")  # a browser sends every line break so
        client, system = CLIENTS.get(form.get("client", "")), target_of(request, form).system
        found, refusal, status = None, None, 200
        try:
            if not text.strip():
                raise CallerError("site.paste_a_config")
            if client is None:
                raise CallerError("site.choose_a_client")
            found = await check_with_catalog(self._services, text, client, system)
        except CallerError as error:
            refusal, status = error.message, 400
        except BusyError as error:
            refusal, status = error.message, 503
        if found and found.report.fixed:
            text = ""  # only the corrected config is sent back, since its secrets are replaced
        values = {"text": text, "client": client, "system": system, "found": found, "refusal": refusal}
        return self._frame.render(request, "catalog/check.html", status, **values)
