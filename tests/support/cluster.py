"""Two replicas with Redis, behind the nginx file that we ship."""

from contextlib import ExitStack, contextmanager

from tests.support.nginx import shipped_nginx
from tests.support.product import Product, eventually, free_port
from tests.support.redis import Redis

TOKENS = {"ada": "ada-0f8c1d", "bob": "bob-77e2a9", "eve": "eve-51b6c3"}


class Cluster:
    """`url` is the public address, `certificate` what it serves, and `replicas` the latest two processes."""

    def __init__(self, stack, folder, prefix, settings, in_turn):
        self._stack, self._folder = stack, folder
        self.port, self._ports = free_port(), (free_port(), free_port())
        self.url = f"https://localhost:{self.port}{prefix}"
        self.redis = stack.enter_context(Redis())
        self.certificate = stack.enter_context(shipped_nginx(folder, self.port, self._ports, in_turn=in_turn))
        self._settings = {
            "MCP_HUB_PUBLIC_URL": self.url,
            "MCP_HUB_REDIS_URL": self.redis.url,
            "MCP_HUB_TOKENS": ",".join(f"{name}:{token}" for name, token in TOKENS.items()),
            "MCP_HUB_LOG_FORMAT": "json",
            "MCP_HUB_DRAIN_SECONDS": None,  # the default
        } | settings
        self.replicas = [None, None]
        self.start(0, 1)

    def start(self, *indexes):
        for index in indexes:
            folder = self._folder / f"replica-{index}"
            self.replicas[index] = Product(folder, PORT=self._ports[index], **self._settings)
            self._stack.push(self.replicas[index])
        for replica in (self.replicas[index].__enter__() for index in indexes):
            eventually(lambda replica=replica: replica.get("/ready").is_success)

    def restart(self, index):
        assert self.replicas[index].stop() == 0
        self.start(index)


@contextmanager
def cluster(folder, prefix="", *, in_turn=False, **settings):
    with ExitStack() as stack:
        yield Cluster(stack, folder, prefix, settings, in_turn)
