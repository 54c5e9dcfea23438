"""The README and the pages under docs/, and a shell in which to run what they show."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.product import PATIENCE, ROOT, environment, eventually

PAGES = {
    path.name: path
    for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md")))
}
FENCED = re.compile(r"^(`{3,})([^\n]*)\n(.*?)^\1$", re.MULTILINE | re.DOTALL)


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def example(page, words):
    """The one fenced block that has these words."""
    (found,) = (body for _, _, body in FENCED.findall(text(page)) if words in body)
    return found


class Shell:
    """`swaps` put this test's own servers in place of an example's. Packages are taken as installed."""

    def __init__(self, folder):
        self.folder = folder

    def run(self, script, swaps=None, **settings):
        done = subprocess.run(
            **self._command(script, swaps, settings), capture_output=True, timeout=3 * PATIENCE
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @contextmanager
    def serving(self, script, swaps=None, **settings):
        """Yields the first address that the script prints."""
        log = self.folder / f"{abs(hash(script))}.log"

        def address():
            assert shell.poll() is None, log.read_text(encoding="utf-8")
            return re.search(r"https?://(?:localhost|127\.0\.0\.1):\d+", log.read_text(encoding="utf-8"))

        command = self._command(script, swaps, settings)
        with (
            log.open("wb") as output,
            subprocess.Popen(**command, stdout=output, stderr=output, start_new_session=True) as shell,
        ):
            try:
                yield eventually(address)[0]
            finally:
                if shell.poll() is None:
                    os.killpg(shell.pid, signal.SIGTERM)

    def _command(self, script, swaps, settings):
        script = re.sub(r"(?m)^pip install .*", "", script)
        for shown, ours in (swaps or {}).items():
            assert shown in script
            script = script.replace(shown, str(ours))
        path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
        env = environment(self.folder, PATH=path, no_proxy="localhost,127.0.0.1", **settings)
        return {
            "args": ["bash", "-euo", "pipefail", "-c", script],
            "env": env,
            "cwd": self.folder,
            "encoding": "utf-8",
        }
