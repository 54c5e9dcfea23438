"""A model that is already in Hugging Face's own cache."""

import shutil

from mcp_hub_mcp.net.network import Network
from tests.net.standins import model_failure
from tests.search.embedding.test_model import tiny  # noqa: F401 (a fixture)
from tests.support.product import free_port


async def test_a_cached_model_is_used_offline_and_a_missing_file_is_named(tiny, tmp_path, monkeypatch):  # noqa: F811
    repository = tmp_path / "home/hub/models--sample--tiny"
    snapshot = shutil.copytree(tiny, repository / "snapshots" / ("0" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0" * 40, encoding="ascii")
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    assert await model_failure(tmp_path / "first", Network()) is None

    (snapshot / "model.safetensors").unlink()
    reason = await model_failure(tmp_path / "second", Network())
    assert reason.startswith("HF_HUB_OFFLINE is set, and the cache in HF_HOME lacks model.safetensors")
