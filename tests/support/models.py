"""Embedding models for tests, built once into a folder that outlives the run and that xdist workers share.

    Embedder(SMALL, cache_with(SMALL, tmp_path))         # in this process
    env = {**env, **model_env(SMALL, tmp_path / "cache")}  # for a server process

Each test gets a cache folder of its own with the built model linked into it, so no vectors or snapshots leak
between tests. Use `SMALL` unless the language matters: it is smaller and quicker to build.
"""

import asyncio
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import platformdirs

from mcp_hub_mcp.search import Embedder
from mcp_hub_mcp.search.embedding import layout
from tests.support.product import unavailable

SMALL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "ibm-granite/granite-embedding-107m-multilingual"  # the default

SHARED = platformdirs.user_cache_path("mcp-hub-mcp-tests")


def model_env(model, cache_dir):
    """The settings with which a server finds `model` ready."""
    return {"MCP_HUB_EMBEDDING_MODEL": model, "MCP_HUB_CACHE_DIR": str(cache_with(model, cache_dir))}


def cache_with(model, cache_dir):
    """Puts the built model into `cache_dir`, and returns that folder."""
    if reason := _build(model):
        unavailable(str(reason))
    target = layout.built_folder(model, Path(cache_dir))
    if not target.exists():
        shutil.copytree(layout.built_folder(model, SHARED), target, copy_function=_link)
    return Path(cache_dir)


@cache
def _build(model):
    """Why the model cannot be had, or None."""
    if layout.is_built(layout.built_folder(model, SHARED)):
        return None

    async def build():
        async with Embedder(model, SHARED) as embedder, asyncio.timeout(600):
            return (await embedder.until("ready", "failed")).reason

    with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
        return thread.submit(asyncio.run, build()).result()


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:  # another file system
        shutil.copy(source, target)
