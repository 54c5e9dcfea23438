"""Which snapshots on disk are used."""

from mcp_hub_mcp import __version__
from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.catalog.snapshot import Snapshot, SnapshotFile


def test_a_snapshot_is_used_unless_other_code_wrote_it_even_of_this_version(tmp_path):
    server = Listing("registry", "com.example/tides", status="active", needs_approval=False)
    snapshot, file = Snapshot((server,), taken_at=1.0), SnapshotFile(tmp_path, "key")
    file.save(snapshot)
    assert file.load() == snapshot

    (path,) = tmp_path.iterdir()
    header, _, content = path.read_bytes().partition(b"\n")
    assert __version__.encode() in header
    path.write_bytes(header.rpartition(b" ")[0] + b" other-code\n" + content)
    assert file.load() is None
