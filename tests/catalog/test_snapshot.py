"""Which snapshots on disk are used."""

import json

from mcp_hub_mcp import __version__
from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.catalog.snapshot import Snapshot, SnapshotFile


def test_a_snapshot_is_used_unless_other_code_wrote_it_even_of_this_version(tmp_path):
    server = Listing("registry", "com.example/tides", status="active", needs_approval=False)
    snapshot, file = Snapshot((server,), taken_at=1.0), SnapshotFile(tmp_path, "key")
    file.save(snapshot)
    assert file.load() == snapshot

    (path,) = tmp_path.iterdir()
    header, servers = path.read_bytes().split(b"\n")
    _, *rest = json.loads(header)
    path.write_bytes(json.dumps([__version__, *rest]).encode() + b"\n" + servers)
    assert file.load() is None
