"""Every caller can read every document, so files that by convention hold credentials stay out."""

import json

import pytest

KEY = "-----BEGIN {0}PRIVATE KEY-----\nbWFkZSB1cCBmb3IgYSB0ZXN0\n-----END {0}PRIVATE KEY-----\n"
SECRET_NAMES = """
    id_rsa id_ed25519.old tls/server.key cert.PEM putty.ppk prod.env app.env.local env.production credentials
    aws/credentials.csv ann_accessKeys.csv secrets.yaml secrets.prod.yml db_password.txt passwords.xlsx token.json
    github-token client_secret_123.json service-account.json terraform.tfstate.backup prod.tfvars kubeconfig
    office.ovpn _netrc pgpass.conf wp-config.php secrets/db
"""
ORDINARY_NAMES = """
    secrets.md secrets/rotation.md password-policy.txt reset_password.py keyboard.txt environment.yml tokens.css
    monkey.txt api.key.md settings.json
"""


@pytest.mark.parametrize("name", SECRET_NAMES.split())
def test_a_file_named_like_credentials_is_skipped(parse, name):
    assert parse(name, "hunter2").reason.code == "skipped.named_like_credentials"


@pytest.mark.parametrize("name", ORDINARY_NAMES.split())
def test_a_file_that_is_only_about_them_is_read(parse, name):
    assert parse(name, "alpaca").text == "alpaca"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("deploy", KEY.format("OPENSSH ")),
        ("notes.txt", KEY.format("RSA ").encode("utf-16")),
        ("project-4711.json", json.dumps({"private_key": KEY.format("")})),
        ("db.yaml", "apiVersion: v1\nkind: Secret\ndata:\n  password: aHVudGVyMg==\n"),
        ("cluster.yaml", f"users:\n- user:\n    client-key-data: {'LS0t' * 20}\n"),
    ],
    ids=lambda value: value[:12],
)
def test_a_key_under_any_name_is_skipped(parse, name, content):
    assert parse(name, content).reason.code == "skipped.holds_credentials"


def test_a_manual_may_show_what_a_key_looks_like(parse):
    assert parse("tls.md", KEY.format("")).text == KEY.format("").strip()
