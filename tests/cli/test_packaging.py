"""The ways to start that do not go through an editable install."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.documents.files import search_once_read
from tests.support.product import ROOT, environment, free_port, program, text_of


async def assert_demo_works(folder, *arguments, path=()):
    """In an environment that has our dependencies, and of the project only what is in `path`."""
    venv.create(folder / "venv", symlinks=os.name != "nt")
    places = sysconfig.get_paths("venv", vars={"base": folder / "venv"})
    lines = "\n".join(map(str, (*path, sysconfig.get_path("purelib"))))
    Path(places["purelib"], "borrowed.pth").write_text(lines, encoding="utf-8")
    server = StdioServerParameters(
        command=str(Path(places["scripts"], "python")),
        args=[*map(str, arguments), "--demo", "--stdio", "--toolsets", "catalog,docs"],
        env=environment(folder),
        cwd=folder,
    )
    async with Client(stdio_client(server, errlog=sys.stderr), mode="legacy") as client:
        found = await search_once_read(client, "hotels")  # parsed by a child process
        details = await client.call_tool("get_mcp_server_details", {"server_id": 2})
    assert "Grounded in" in text_of(found)
    assert details.structured_content["id"] == 2


async def test_the_wheel_has_every_file_and_runs_the_demo(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        shipped = set(archive.namelist())
    for parent, package in ((ROOT / "src", "mcp_hub_mcp"), (ROOT, "mock_hub")):
        files = (file for file in (parent / package).rglob("*") if file.is_file() and file.suffix != ".pyc")
        assert {file.relative_to(parent).as_posix() for file in files} <= shipped
    await assert_demo_works(tmp_path, "-m", "mcp_hub_mcp", path=[tmp_path / "site"])


async def test_the_launcher_runs_the_demo_from_a_checkout(tmp_path):
    await assert_demo_works(tmp_path, ROOT / "src/main.py")


def test_the_images_health_check_tells_up_from_down(shared_product, tmp_path):
    command = [sys.executable, "-m", "mcp_hub_mcp.healthcheck"]
    ports = (shared_product.port, free_port())
    assert [subprocess.run(command, env=environment(tmp_path, PORT=port)).returncode for port in ports] == [
        0,
        1,
    ]


def test_the_compose_file_is_valid():
    command = [program("docker-compose"), "-f", ROOT / "docker-compose.yml", "config", "--format", "json"]
    services = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["services"]
    assert services.keys() == {"mcp-hub-mcp", "mock-hub"}
