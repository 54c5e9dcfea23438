"""A catalog for the site's tests, with markup in every field that a publisher can write."""

from contextlib import contextmanager

from mock_hub import MockHub, running
from tests.support.product import Product

HOST = "catalog.test"
MARKUP = "\"'><img src=x onerror=alert(1)></title></pre><script>alert(2)</script>{{ 7 * 7 }}"
README = """# Payroll
![build](https://img.example.com/badge.svg)

Pays the **salaries** of all staff. See the [guide](https://docs.example.com/pay), the [licence](LICENSE),
[this](//other.example.com) and [that](javascript:alert(5)).

| Plan | Price |
|:--|--:|
| Free | 0 |

| Jan | Feb | Mar | Apr | May | Jun | Jul | Aug | Sep | Oct | Nov | Dec |
|-|-|-|-|-|-|-|-|-|-|-|-|
"""

SERVERS = [
    {
        "id": 1,
        "name": "Ledger",
        "description": "Reads the books of account.",
        "tags": ["R&D / money"],
        "category": "Finance",
        "github_link": "https://git.example.com/ledger",
        "config": {"mcpServers": {"ledger": {"command": "npx", "args": ["-y", "@example/ledger"]}}},
        "tools": [{"name": f"report_{number:03}", "description": "A report."} for number in range(210)],
    },
    {
        "id": 2,
        "name": f"Markup {MARKUP}",
        "description": f"{MARKUP} {'x' * 400}",
        "announcement": MARKUP,
        "category": MARKUP,
        "tags": [MARKUP[:40]],
        "github_link": "javascript:alert(3)//https://git.example.com",
        "config": {"mcpServers": {"markup": {"command": "uvx", "args": ["markup", MARKUP]}}},
        "tools": [
            {"name": MARKUP, "description": MARKUP, "parameters": [{"name": "x", "description": MARKUP}]}
        ],
        "prompts": [{"name": "prompt", "description": MARKUP}],
        "resources": [{"uri": "javascript:alert(4)", "name": MARKUP, "description": MARKUP}],
    },
    {"id": 3, "name": "Unreviewed", "status": "pending", "server_url": "https://unreviewed.example.com/mcp"},
    {
        "id": 4,
        "name": "Payroll",
        "description": README,
        "tags": ["R&D / money", "people"],
        "category": "Finance",
        "config": {
            "mcpServers": {
                "local": {"command": "uvx", "args": ["payroll"], "env": {"PAYROLL_TOKEN": "your-token"}},
                "hosted": {"type": "http", "url": "https://payroll.example.com/mcp"},
            }
        },
    },
    *({"id": 10 + number, "name": f"Filler {number // 2}"} for number in range(30)),
]


@contextmanager
def open_site(folder, **settings):
    """A deployment with these servers in its Hub, and a registry, open to all."""
    with running(MockHub(SERVERS)) as url:
        sources = {"MCP_HUB_URL": url, "MCP_HUB_REGISTRY_URL": url, "MCP_HUB_ALLOWED_HOSTS": HOST}
        with Product(folder, **sources | settings) as product:
            yield product.until_indexed()
