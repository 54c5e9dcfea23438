"""A command that is killed while it writes, or finds the disk full, leaves the old file or the new one."""

import subprocess
import sys

import pytest

from tests.support.product import PATIENCE

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It needs fork and SIGKILL.")

# Each attempt is a fork that saves the same change, and is stopped in its own way. It prints how the attempt ended,
# what the file then held, and how many drafts lay beside it.
SCRIPT = """
import itertools, os, resource, signal, sys
from pathlib import Path
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import CLIENTS
from mcp_hub_mcp.workstation.changes import Change
from mcp_hub_mcp.workstation.client_file import ClientFile
from mcp_hub_mcp.workstation.places import Place

folder = Path(sys.argv[1])
(folder / "client").mkdir()
place = Place(CLIENTS["cursor"], "user", folder / "client/mcp.json", folder)
old, new = b"{}", b'{"padding": "%s"}' % (b"x" * 200_000)

def attempt(prepare):
    place.path.write_bytes(old)
    if not os.fork():
        prepare()
        try:
            Change(ClientFile(place, old), ClientFile(place, new)).save(folder)
        except CallerError:
            os._exit(1)
        os._exit(0)
    ending = os.waitstatus_to_exitcode(os.wait()[1])
    content = {old: "old", new: "new"}.get(place.path.read_bytes(), "damaged")
    print(ending, content, len(os.listdir(place.path.parent)) - 1, flush=True)
    return ending

def stop_half_way(handler):
    signal.signal(signal.SIGXFSZ, handler)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

def kill_at_line(number):
    lines = itertools.count()
    def trace(frame, event, argument):
        if not frame.f_code.co_filename.endswith("atomic.py"):
            return None
        if next(lines) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace
    sys.settrace(trace)

attempt(lambda: stop_half_way(signal.SIG_DFL))
attempt(lambda: stop_half_way(signal.SIG_IGN))
for number in itertools.count():
    if not attempt(lambda: kill_at_line(number)):
        break
"""


def test_the_file_is_whole_wherever_the_write_is_stopped(tmp_path):
    output = subprocess.check_output(
        [sys.executable, "-c", SCRIPT, tmp_path], encoding="ascii", timeout=PATIENCE
    )
    killed_in_mid_write, disk_full, *killed_at_each_line, finished = map(str.split, output.splitlines())
    assert (int(killed_in_mid_write[0]) < 0, killed_in_mid_write[1:]) == (True, ["old", "1"])
    assert disk_full == ["1", "old", "0"]
    assert {(ending, content) for ending, content, _ in killed_at_each_line} == {("-9", "old"), ("-9", "new")}
    assert finished == ["0", "new", "0"]
