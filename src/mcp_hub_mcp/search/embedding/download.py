"""Gets a model's files from Hugging Face, or from its cache. Only the builder's process imports this."""

import sys
from collections.abc import Iterable
from pathlib import Path

import httpx2
from huggingface_hub import hf_hub_download, is_offline_mode, set_client_factory, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.search.embedding import layout

_REQUIRED = (layout.CONFIG, layout.POOLING, layout.TOKENIZER, layout.WEIGHTS)


class _PerOriginTransport(httpx2.BaseTransport):
    """An HTTP transport that chooses the proxy for each origin, since a download is redirected between hosts."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._by_origin: dict[tuple[str, bytes], httpx2.HTTPTransport] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = (request.url.scheme, request.url.netloc)
        if origin not in self._by_origin:
            options = self._network.client_options(str(request.url), httpx2.Proxy)
            if sys.platform == "darwin" and self._network == Network():
                # With no network settings, use httpx2's default trust: it reads the keychain, and `ssl` cannot.
                options |= {"verify": True, "trust_env": True}
            self._by_origin[origin] = httpx2.HTTPTransport(**options)
        try:
            return self._by_origin[origin].handle_request(request)
        except httpx2.ConnectError as error:
            # Raised as our own error, because the library would retry this one for half a minute.
            if explanation := self._network.explain_certificate(error):
                problem, next_step = explanation
                raise OperatorError(
                    "embedding.bad_certificate", host=request.url.host, problem=problem, next_step=next_step
                ) from None
            raise

    def close(self) -> None:
        for transport in self._by_origin.values():
            transport.close()


def cached_folder(name: str) -> Path | None:
    """The model's folder in `HF_HOME`, or None if it must be downloaded. The folder is only read."""
    found = {file: try_to_load_from_cache(name, file) for file in _REQUIRED}
    missing = [file for file, path in found.items() if not isinstance(path, str)]
    if not missing:
        return Path(str(found[layout.CONFIG])).parent
    if is_offline_mode():
        raise OperatorError("embedding.offline", files=", ".join(missing), model=name)
    return None


def download(name: str, files: Iterable[str], folder: Path, network: Network) -> None:
    """Downloads the files into `folder`. The library's own cache may be in a home that cannot be written."""
    set_client_factory(
        lambda: httpx2.Client(transport=_PerOriginTransport(network), follow_redirects=True, timeout=None)
    )
    for file in files:
        try:
            hf_hub_download(name, file, local_dir=folder)
        except RemoteEntryNotFoundError:
            continue  # the conversion names whichever missing file it needs
        except OperatorError:
            raise
        except Exception as error:  # the library lets through the errors of its HTTP client
            raise OperatorError(
                "embedding.download_failed", model=name, error_type=type(error.__cause__ or error).__name__
            ) from error
