"""The classifier of config values."""

import pytest

from mcp_hub_mcp.redaction import Context, Kind, classify

RANDOM = "Zq8Lm9Tk4Rb7Wn3Yc6HdQ1w2E3r4T5y6"
UUID = "3f2b8c1e-9a4d-4e7b-8c2f-1d5e6a7b8c9d"


@pytest.mark.parametrize(
    ("name", "value", "kind"),
    [
        ("API_KEY", "swordfish", Kind.SECRET),
        ("API_KEY", "<hunter22>", Kind.SECRET),
        ("--auth", "admin:swordfish", Kind.SECRET),
        ("PRIMARY_KEY", RANDOM, Kind.SECRET),  # evidence beats a name's exemption
        ("TOKEN_URL", "https://jo:swordfish@example.com", Kind.SECRET),
        ("TOKEN", "${TOKEN:-swordfish}", Kind.SECRET),
        ("PRIMARY_KEY", "order_id", Kind.PLAIN),
        ("TENANT_ID", UUID, Kind.PLAIN),
        ("SHEET_ID", RANDOM, Kind.PLAIN),
        ("MODEL_ID", "gpt-4o-mini", Kind.PLAIN),
        ("CREDENTIALS", "/etc/app/service.json", Kind.PLAIN),
        ("TEAM", "개발팀", Kind.PLAIN),
        ("--log-format", "{message}", Kind.PLAIN),
        ("X", "hunter22", Kind.UNKNOWN),
        ("TOKEN", "${env:TOKEN}", Kind.REFERENCE),
        ("DB_USER", "CORP\\Jo.Doe", Kind.PERSONAL),
        ("", "/Users/someone/notes", Kind.PERSONAL),
        ("URL", "https://<your-site>.example.com", Kind.FILL_IN),
        ("--project", "프로젝트명", Kind.FILL_IN),
        ("--project", "プロジェクト名", Kind.FILL_IN),
        ("--project", "你的项目", Kind.FILL_IN),
    ],
)
def test_a_value_gets_its_kind(name, value, kind):
    assert classify(name, value, Context(accounts={"jo.doe"})) is kind
