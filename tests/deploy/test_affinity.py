"""The shipped nginx file keeps a user on one replica, where the gateway has their sessions."""

from contextlib import ExitStack

from starlette.responses import PlainTextResponse

from mock_hub import running
from tests.support.nginx import shipped_nginx
from tests.support.product import free_port
from tests.support.wire import PING, bearer, http


def test_a_user_stays_on_one_replica_while_it_is_up(tmp_path):
    def replicas_of(tokens):
        return {web.post("/mcp", json=PING, headers=bearer(it) if it else {}).text for it in tokens}

    port, ports = free_port(), {"first": free_port(), "second": free_port()}
    users = [f"token-{number}" for number in range(30)]
    with ExitStack() as stack:
        replicas = {name: stack.enter_context(ExitStack()) for name in ports}
        for name, replica in replicas.items():
            replica.enter_context(running(PlainTextResponse(name), port=ports[name], lifespan="off"))
        certificate = stack.enter_context(shipped_nginx(tmp_path, port, list(ports.values())))
        web = stack.enter_context(http(f"https://localhost:{port}", verify=certificate.trust))

        assert all(len(replicas_of([user] * 3)) == 1 for user in [*users, None])
        assert replicas_of(users) == {"first", "second"}
        assert len(replicas_of(f"eyJhbGciOiJSUzI1NiJ9.renewal-{n}.signature" for n in range(20))) == 1

        replicas["first"].close()
        assert replicas_of(users) == {"second"}
