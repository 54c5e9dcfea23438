"""A real nginx that runs deploy/nginx.conf, with only its paths and ports changed."""

import os
import ssl
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme

from tests.support.product import ROOT, eventually, is_listening, process, program

CONFIG = ROOT / "deploy/nginx.conf"


@dataclass(frozen=True)
class Certificate:
    """For localhost and 127.0.0.1, from a private CA."""

    ca: Path
    cert: Path
    key: Path

    @classmethod
    def issue(cls, folder):
        authority, files = trustme.CA(), cls(folder / "ca.pem", folder / "cert.pem", folder / "key.pem")
        issued = authority.issue_cert("localhost", "127.0.0.1")
        authority.cert_pem.write_to_path(files.ca)
        issued.cert_chain_pems[0].write_to_path(files.cert)
        issued.private_key_pem.write_to_path(files.key)
        return files

    @property
    def trust(self):
        return ssl.create_default_context(cafile=self.ca)


@contextmanager
def shipped_nginx(folder, port, replica_ports, *, in_turn=False):
    """Serves https://localhost:`port`, and yields its `Certificate`.

    With `in_turn` it keeps no user on one replica, but takes them in turn, as other balancers do.
    """
    certificate, config = Certificate.issue(folder), CONFIG.read_text(encoding="utf-8")
    changes = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "127.0.0.1:10004 ": f"127.0.0.1:{replica_ports[0]} ",
        "127.0.0.1:10005 ": f"127.0.0.1:{replica_ports[1]} ",
        "/etc/nginx/tls/": f"{folder}/",
        "/var/log/nginx/": f"{folder}/",
        "/run/": f"{folder}/",
    }
    if in_turn:
        changes["hash $mcp_hub_user consistent;"] = ""
    for old, new in changes.items():
        assert old in config, old
        config = config.replace(old, new)
    with _nginx(folder, port, config):
        yield certificate


@contextmanager
def plain_nginx(folder, port, locations):
    """Somebody's own proxy, on http://localhost:`port`."""
    server = f"server {{ listen 127.0.0.1:{port}; proxy_set_header Host $host; {locations} }}"
    config = f"pid {folder}/nginx.pid; events {{}}\nhttp {{ access_log off; {server} }}"
    with _nginx(folder, port, config):
        yield


@contextmanager
def _nginx(folder, port, config):
    # The built-in places for these need root. And root's workers, as `nobody`, could not enter `folder`.
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = " ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    command = [program("nginx"), "-p", folder, "-c", folder / "nginx.conf", "-e", folder / "error.log"]
    directives = "daemon off;" + (" user root;" if os.geteuid() == 0 else "")
    (folder / "nginx.conf").write_text(config.replace("\nhttp {", f"\nhttp {{ {temporary}"), encoding="utf-8")
    with process([*command, "-g", directives]) as started:
        eventually(lambda: is_listening(port) or started.poll() is not None)
        assert started.poll() is None, (folder / "error.log").read_text(encoding="utf-8")
        yield
