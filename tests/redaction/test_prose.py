"""Free text from a publisher: secrets and addresses go, everything else stays."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_hub_mcp.redaction import clean

# Joined here, so that no secret scanner takes this file for a leak.
GITHUB = "ghp_" + "a1B2c3D4" * 5
TOKENS = [
    GITHUB,
    "github_pat_" + "11ABCDEFG0" * 3,
    "sk-" + "proj-Ab3dEf6hIj9kLm2nOp5qRs8t",
    "xoxb-" + "1234567890-abcdefghij",
    "AKIA" + "ABCDEFGH12345678",
    "glpat-" + "x1y2z3x1y2z3x1y2z3",
    "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
    "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEow\nIBAAKC\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("token", TOKENS)
def test_a_token_in_an_issuers_format_is_hidden(token):
    assert clean(f"Use {token} to sign in.", 500) == "Use [hidden] to sign in."


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Ask jo.doe+mcp@corp.example.com.", "Ask [hidden]."),
        ("문의는 kim@example.co.kr로 주세요", "문의는 [hidden]로 주세요"),
        ("[mail](mailto:jo@example.com)", "[mail](mailto:[hidden])"),
        ("https://example.com/?user=jo%40example.com", "https://example.com/?user=[hidden]"),
        ("https://example.com/people/jo@example.com", "https://example.com/people/[hidden]"),
        ("jo\u200b@example.com", "[hidden]"),
        ("postgresql://app:p@ss/w0rd@db.example.com/x", "postgresql://app:[hidden]@db.example.com/x"),
        ("redis://:hunter2@cache:6379", "redis://:[hidden]@cache:6379"),
        ("export API_KEY=hunter2", "export API_KEY=[hidden]"),
        ('{"password": "hunter"}', '{"password": "[hidden]"}'),
        ("run --token abc123def now", "run --token [hidden] now"),
        ("Authorization: Bearer abc123def", "Authorization: Bearer [hidden]"),
        ("https://example.com/mcp?api_key=abc123&x=1", "https://example.com/mcp?api_key=[hidden]&x=1"),
        ("비밀번호: hunter22 입니다", "비밀번호: [hidden] 입니다"),
        *(
            (form.format("Winter2007"), form.format("[hidden]"))
            for form in (
                *("**Token:** {}", "**API Key:** `{}`", "API Key: {}", "| API_KEY | {} |", "Token：{}"),
                *(
                    "authorization: bearer {}",
                    "API_KEY  = {}",
                    "curl -u admin:{} https://example.com",
                    "패스워드: {}",
                ),
            )
        ),
        ("https://example.com/s/9f8a7c6e5d4b3a2f1e0d9c8b/mcp", "https://example.com/s/[hidden]/mcp"),
        (
            "postgres://u:2024#x@db/x, postgres://u:12/ab@db/x",
            "postgres://u:[hidden]@db/x, postgres://u:[hidden]@db/x",
        ),
        *(
            (
                f"Server=db;Password={form.format(password)};Port=1",
                f"Server=db;Password={form.format('[hidden]')};Port=1",
            )
            for form, password in (
                ("{}", 'Sw0rd"&fish9'),
                ("{}", "Sword fish9"),
                ('"{}"', 'Sw0rd"";fish9'),
                ("'{}'", "Sw0rd''fish9"),
                ("{{{}}}", 'Sw0rd" fi;sh}}9'),
            )
        ),
        *(
            (form.format("Sword fish9"), form.format("[hidden]"))
            for form in (
                "Server=db;User Id=sa;Password={}",
                "Password={};Server=db",
                "Server=db; Pwd={}; Port=1",
                'Use "Server=db;Password={0}" or `Password={0};Server=db`를',
                r'{{"args": ["{{\"db\": \"Server=db;Password={}\"}}"]}}',
            )
        ),
        ("PASSWORD=abc123def npm start", "PASSWORD=[hidden] npm start"),
        ("PASSWORD=Sw0rd'fish9 and `TOKEN=abc123def`를", "PASSWORD=[hidden] and `TOKEN=[hidden]`를"),
        ("cd app;TOKEN=abc123def npm start; echo done", "cd app;TOKEN=[hidden] npm start; echo done"),
        ("The API key is 4f9a8b7c6d5e4f3a2b1c0d9e.", "The API key is [hidden]."),
    ],
)
def test_secrets_and_addresses_are_hidden(text, shown):
    assert clean(text, 500) == shown


@pytest.mark.parametrize(
    "text",
    [
        "npx -y @scope/pkg@1.2.3, pkg@1.2, pkg@latest, tool@2.0.0-beta.rc and pkg@1.x",
        "git@github.com:org/repo.git and ssh://git@example.com/repo",
        "https://example.com:8443/a/@scope/pkg?page=2#top",
        "https://medium.com/@jo.doe/a-post",
        "image@sha256:0123456789abcdef0123456789abcdef",
        "Set API_KEY=<your key>, TOKEN=${TOKEN} or PASSWORD=YOUR_PASSWORD.",
        "token: the one you were given. max_tokens=4096, sort_key=name, TOKEN_URL=https://example.com/t",
        "Uses Bearer authentication; the key is required. scikit-learn, sk-learn.",
        "| API_KEY | Required | **Token:** optional | token | base64 |, docker run -u 1000:1000 image",
        "https://example.com/a-long-name-of-a-repository/mcp and postgres://db:5432/app",
        "사내 위키를 검색합니다. 토큰: 관리자에게 문의 🌏\n\n두 번째 문단",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert clean(text, 500) == text


def test_a_word_that_only_a_password_could_be_is_hidden_without_a_label():
    assert "xK9#mQ2vLp" not in clean("Log in with xK9#mQ2vLp and go on.", 100)


def test_a_secret_from_the_config_is_hidden_in_text_too():
    assert clean("Log in with swordfish.", 99, secrets={"swordfish"}) == "Log in with [hidden]."


def test_a_cut_never_leaves_the_start_of_a_secret():
    for limit in range(1, 60):
        shown = clean(f"Token {GITHUB} ends here", limit)
        assert len(shown) <= limit
        assert "gh" not in shown


@pytest.mark.parametrize(
    "unit", ["a", "a@", "a.", "://a:", "token=", "--key ", "sk-", "가", "가@", "key is "]
)
def test_a_long_run_of_near_misses_is_read_to_its_end(unit):
    assert clean(unit * (200_000 // len(unit)) + " jo@example.com", 2_000_000).endswith("[hidden]")


@pytest.mark.parametrize("value", [None, 5, ["a"], {"a": 1}])
def test_what_is_not_text_is_empty(value):
    assert clean(value, 10) == ""


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text(), st.text(), st.integers(1, 200))
def test_no_surrounding_text_lets_a_token_through(before, after, limit):
    shown = clean(f"{before} {GITHUB} {after}", limit)
    assert "a1B2" not in shown
    assert len(shown.encode().decode()) <= limit


@pytest.mark.parametrize(
    "label", ["PASSWORD:", "İİİ Password:", "LOGİN", "log\u0131n", "pa\u017f\u017fword:", "-P"]
)
def test_a_label_counts_in_any_case(label):
    assert clean(f"{label} hunter22", 100) == f"{label} [hidden]"
