"""A real Redis that a test can kill, freeze and start again."""

import signal
import subprocess

import redis

from tests.support.product import eventually, free_port, is_listening, program


class Redis:
    def __init__(self, *options, certificate=None):
        """`options` go on its command line. With `certificate`, a PEM file with its key, it speaks only TLS."""
        self.port, self._process = free_port(), None
        self.url = f"{'rediss' if certificate else 'redis'}://127.0.0.1:{self.port}/0"
        self._options = ["--port", self.port, *options]
        if certificate:
            self._options += ["--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no"]
            self._options += ["--tls-cert-file", certificate, "--tls-key-file", certificate]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.kill()

    def start(self):
        command = [program("redis-server"), "--bind", "127.0.0.1", "--save", "", *map(str, self._options)]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(lambda: is_listening(self.port))

    def allow(self, rules):
        """Gives the user `app` exactly these ACL rules, and returns a URL for it."""
        with redis.Redis(port=self.port, host="127.0.0.1") as admin:
            admin.execute_command("ACL", "SETUSER", "app", "reset", "on", ">s3cret", *rules.split())
        return self.url.replace("://", "://app:s3cret@")

    def kill(self):
        self._process.kill()
        self._process.wait()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)
