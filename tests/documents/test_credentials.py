"""Every caller can read every document, so files of credentials stay out, and secrets in others are masked."""

import json

import pytest

from tests.documents.files import docx, notes, pdf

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


@pytest.mark.parametrize(
    ("name", "template", "secret"),
    [
        ("app.yaml", "db:\n  password: § # rotate\n  port: 5432", "correct horse battery"),
        ("app.yaml", "password: '§'", "quokka"),
        ("app.yaml", "password: §", "Größe"),
        ("app.yaml", "비밀번호: §", "quokka"),
        ("app.yaml", "db: {user: app, password: §}", "quokka"),
        ("app.yaml", "token: |\n  §\nport: 1", "quokka\n  wombat"),
        ("pod.yaml", "env:\n- name: DB_PASSWORD\n  value: §\n- name: MODE\n  value: fast", "quokka"),
        ("compose.yml", "environment:\n  - POSTGRES_PASSWORD=§\n  - MODE=fast", "quokka"),
        ("app.json", '{"user": "app", "apiKey": "§", "port": 1}', "quokka"),
        ("app.json", '{"Default": "Server=db;Password=§;Pooling=true"}', "quokka"),
        ("app.toml", 'url = "postgres://app:§@db/app"', "quokka"),
        ("app.ini", "[db]\npassword = §", "quok;ka"),
        ("app.properties", "spring.datasource.password=§", "quokka"),
        ("redis.conf", "requirepass §", "quokka"),
        ("settings.xml", "<server><password>§</password></server>", "quokka"),
        ("web.config", '<add key="SmtpPassword" value="§"/>', "quokka"),
        ("Dockerfile", "ENV API_TOKEN §", "quokka"),
        ("run.sh", "DB_PASSWORD=§ ./run --fast", "quokka"),
        ("run.sh", 'curl -H "Authorization: Bearer §" https://example.com', "quokka"),
        ("app.py", 'connect(user=user, password="§")', "quokka"),
        ("app.py", 'PASSWORD: str = "§"', "quokka"),
        ("app.py", 'os.getenv("DB_PASSWORD", "§")', "quokka"),
        ("app.js", "const key = process.env.API_KEY || '§';", "quokka"),
        ("App.java", 'source.setPassword("§");', "quokka"),
        ("users.sql", "CREATE USER app IDENTIFIED BY '§';", "quokka"),
        ("a.ipynb", '{"source": ["password = \\"§\\"\\n"]}', "quokka"),
        ("app.yaml", "password:\n  §\nport: 1", "quokka"),
        ("app.yaml", "api_keys:\n  - §\n  - §\nport: 1", "quokka123"),
        ("app.json", '{"passwords": ["§", "§"]}', "quokka"),
        ("app.py", 'SECRET_KEY = (\n    "§"\n)', "quokka"),
        ("app.py", 'get(url, auth=("app", "§"))', "quokka"),
        ("run.sh", "mysqldump -u app -p§ shop\ncurl -u app:§ https://example.com", "quokka"),
        ("run.ps1", 'ConvertTo-SecureString "§" -AsPlainText', "quokka"),
        ("config.txt", "db:\n  host: db\n  password: §", "correct horse battery"),
        (
            "notes.txt",
            "Start it like this.\nexport DB_PASSWORD=§\nmysql -u app -p§ shop\nThen wait.",
            "quokka",
        ),
        ("redis.txt", "port 6379\nrequirepass §", "quokka"),
        ("code.txt", 'token = read_token()\nconnect(user="app", password="§")', "quokka"),
        ("users.txt", "CREATE USER app WITH ENCRYPTED PASSWORD '§';", "quokka"),
        ("login.txt", "User: app\nPassword: §", "quokka!"),
        ("app.yaml.txt", "password: §", "correct horse battery"),
        ("a.rst", "Set it up::\n\n   url = postgres://app:§@db/app", "quokka"),
        ("a.md", "The password: ask Ann.\n\n```yaml\npassword: §\n```\n\npassword: ask Ann", "quokka"),
        ("a.md", '1. Run:\n\n   ~~~python\n   f(token=token, password="§")\n   ~~~', "quokka"),
        ("a.md", "Run:\n\n    export DB_PASSWORD=§", "quokka"),
        ("a.md", "Our settings\n\nDB_HOST=db\nDB_PASSWORD=§", "quokka"),
        ("app.log", "retrying with §", "ghp_" + "a1B2c3D4e5F6" * 3),
    ],
)
def test_a_secret_in_configuration_or_code_is_masked(parse, name, template, secret):
    document = parse(name, template.replace("§", secret))
    assert (document.text, notes(document)) == (template.replace("§", "[hidden]"), ["secrets"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((name, "password: ask Ann") for name in ("guide.md", "notes.txt", "a.rst", "README")),
        (
            "notes.txt",
            "Password policy\n\nGuest network password: sunflower7\nSet password=example in the file.",
        ),
        ("notes.txt", "It is kept by the\ncredential subsystem."),
        ("guide.md", "Network: Guest\nPassword: sunflower7\n\nWrite `password: example` there."),
        ("guide.md", "```sh\nexport API_TOKEN=<your token>\nexport PASSWORD=$PASSWORD\n```"),
        (
            "app.yaml",
            "password: ${DB_PASSWORD}\ntoken: <your token>\npassword_file: /run/db\nmax_tokens: 4096",
        ),
        ("app.yaml", "credentials:\n  user: app\nowner: ann@example.com\ncommit: " + "0f3a" * 10),
        ("app.json", '{"headers": {"Authorization": "Bearer <YOUR_TOKEN>"}}'),
        ("compose.yml", "secrets:\n  - db_password\nkeys: [name, owner]"),
        ("run.sh", 'mysql -u app -p shop\nmysql -p"$PASS"\ncurl -u app:$TOKEN https://example.com'),
        ("run.sh", 'TOKEN=$(cat file)\nPASSWORD="$1"\nSECRET=$secret'),
        ("app.py", 'password = read()\nconnect(password=password, token=self.token)\nrow.get("token", "")'),
        ("app.py", 'fields = ["user", "password", "email"]\nget_token("github")'),
    ],
)
def test_prose_and_what_only_refers_to_a_secret_stay_as_written(parse, name, text):
    document = parse(name, text)
    assert (document.text, document.notes) == (text, ())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", "<p>Run</p><pre><code>DB_PASSWORD=quokka ./run</code></pre>"),
        ("a.pdf", pdf("Settings\ndb.user=app\ndb.password=quokka")),
        (
            "a.docx",
            docx(*(f"<w:p><w:r><w:t>{it}</w:t></w:r></w:p>" for it in ("user: app", "password: quokka"))),
        ),
        ("users.csv", "User,Password,Role\nann,quokka,admin"),
        ("apps.csv", "App,API key\nweb,quokkaZ8fK2mQ9xL4vB7nR1tY6"),
        ("apps.csv", "App,Database\nweb,postgres://app:quokka@db/app"),
    ],
    ids=lambda value: value[:9],
)
def test_a_secret_is_masked_in_whichever_format_it_was_put(parse, name, content):
    document = parse(name, content)
    assert ("quokka" in document.text, "[hidden]" in document.text) == (False, True)
    assert notes(document) == ["secrets"]


def test_a_table_about_credentials_stays_as_written(parse):
    document = parse("a.csv", "App,Password,Token,Password age\nweb,required,ETH,90\ndb,ask Ann,1200,30")
    assert document.notes == ()


@pytest.mark.parametrize("template", ["```\n{}```", "Use this key:\n\n{}"])
@pytest.mark.parametrize("line_break", ["\n", "\n\n"])
def test_a_whole_private_key_in_a_manual_is_masked(parse, template, line_break):
    body = "\n".join(["bWFkZSB1cCBmb3IgYSB0ZXN0" * 2] * 5)
    key = KEY.format("RSA ").replace("bWFkZSB1cCBmb3IgYSB0ZXN0", body).replace("\n", line_break)
    assert "bWFkZSB1" not in parse("tls.md", template.format(key)).text
