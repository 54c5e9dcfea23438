"""The editor keeps every byte that a change is not about, in odd files of every format."""

import os
import re
from random import Random

import pytest

from mcp_hub_mcp.install import CLIENTS
from mcp_hub_mcp.workstation.adding import Offer, addition
from mcp_hub_mcp.workstation.client_file import ClientFile
from mcp_hub_mcp.workstation.editing import NotEditableError, NotParsableError, edited, parsed
from mcp_hub_mcp.workstation.places import Place
from mcp_hub_mcp.workstation.removing import removal
from tests.workstation.odd_files import KEYS, STRINGS, odd_entry, odd_file, odd_value

FILES = int(os.environ.get("ODD_FILES", "20"))  # for each client. Raise it after changing the editor
each_kind_of_file = pytest.mark.parametrize("client", ["vscode", "codex", "goose", "continue"])


def odd_files(client):
    for seed in range(FILES):
        random = Random(seed)
        yield random, odd_file(random, CLIENTS[client])


def remarks(text):
    return re.findall(r"remark\d+\.", text)


def is_within(text, longer):
    characters = iter(longer)
    return all(character in characters for character in text)


def has_one_kind_of_line_end(text):
    return text.count("\r\n") in (0, text.count("\n"))


def offer(name, client, random):
    table = ({"name": name} if client.dialect.lists_entries else {}) | odd_entry(random)
    prompts = [{"id": f"{name}-key"}] if client.dialect.asks_for_inputs else []
    table |= {"note": client.reference % f"{name}-key"} if prompts else {}
    return Offer({"snippet": ""}, name, table, prompts, {}, ())


@each_kind_of_file
def test_adding_only_inserts_and_removing_in_any_order_gives_back_the_same_bytes(
    client, tmp_path, monkeypatch
):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    place = Place(CLIENTS[client], "user", tmp_path / "config", tmp_path)
    for random, text in odd_files(client):
        place.path.write_bytes(text.encode())
        before = {entry.name: entry.table for entry in ClientFile.read(place).servers()}
        offers = [offer(name, place.client, random) for name in ("first", "두 번째")]
        for new in offers:
            addition([new], ClientFile.read(place)).save(tmp_path, adds_entries=True)

        file = ClientFile.read(place)
        assert {it.name: it.table for it in file.servers()} == before | {it.name: it.table for it in offers}
        # YAML's empty `{}` or `[]` makes way for a block.
        assert is_within(
            re.sub(r" (?:\{\}|\[\])", "", text) if place.client.format == "yaml" else text, file.text
        )
        assert has_one_kind_of_line_end(file.text)

        for new in random.sample(offers, 2):
            removal(ClientFile.read(place), new.name, tmp_path).save(tmp_path)
        assert place.path.read_bytes().decode() == text


def tables_and_lists(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from tables_and_lists(item)


def change_something(document, random):
    """Returns whether a table or a list went, with the comments inside it."""
    own = [value for key, value in document.items() if key not in ("base", "copy", "merged")]
    holder = random.choice([*tables_and_lists(own)][1:] or [document])
    if holder is document or not holder or random.random() < 0.3:
        if isinstance(holder, list):
            holder.insert(random.randint(0, len(holder)), random.choice(STRINGS))
        else:
            holder[random.choice([key for key in KEYS if key not in holder])] = odd_value(random)
        return False
    key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    old, action = holder[key], random.choice(["replace", "delete", "rename"])
    if action == "rename" and isinstance(holder, dict):
        holder["renamed"] = holder.pop(key)
        return False
    if action == "replace":
        holder[key] = odd_value(random)
    else:
        del holder[key]
    return isinstance(old, dict | list)


@each_kind_of_file
def test_any_change_is_made_and_no_comment_outside_it_is_lost(client):
    format = CLIENTS[client].format
    for random, text in odd_files(client):
        for _ in range(3):
            wanted = parsed(text, format)
            may_lose_comments = change_something(wanted, random)
            result = edited(
                text, format, wanted
            )  # which itself refuses a result that parses as anything else
            assert has_one_kind_of_line_end(result)
            assert result.startswith("\ufeff") == text.startswith("\ufeff")
            if not may_lose_comments and format == "json":
                # A comment between a key and its value goes with them.
                assert set(re.findall(r"// (remark\d+\.)", text)) <= set(remarks(result))
            elif not may_lose_comments:
                assert remarks(result) == remarks(text)


@pytest.mark.parametrize(
    ("format", "before", "after"),
    [
        (
            "json",
            '{\n\t"s": {\n\t\t"a": 1 // mine\n\t\t// "off": 2\n\t}\n}',
            '{\n\t"s": {\n\t\t"a": 1, // mine\n\t\t// "off": 2\n\t\t"new": {\n\t\t\t"url": "u"\n\t\t}\n\t}\n}',
        ),
        ("json", '{"s":{"a":1}}', '{"s":{"a":1, "new": {"url": "u"}}}'),
        (
            "toml",
            "[s.a]\nx = 1\n\n# about tui\n[tui]\n",
            '[s.a]\nx = 1\n\n# about tui\n[tui]\n\n[s.new]\nurl = "u"\n',
        ),
        (
            "yaml",
            "s:\n    a:\n        x: 1\n        # y: 2\n# about z\nz: 3\n",
            "s:\n    a:\n        x: 1\n        # y: 2\n    new:\n        url: u\n# about z\nz: 3\n",
        ),
    ],
)
def test_a_new_entry_is_written_in_the_files_own_style(format, before, after):
    wanted = parsed(before, format)
    wanted["s"]["new"] = {"url": "u"}
    assert edited(before, format, wanted) == after


def test_of_a_repeated_key_the_one_that_counts_is_changed_and_all_are_removed():
    text = '{"a": 1, "b": 2, "a": 3}'
    assert edited(text, "json", {"a": 4, "b": 2}) == '{"a": 1, "b": 2, "a": 4}'
    assert edited(text, "json", {"b": 2}) == '{"b": 2}'


@pytest.mark.parametrize("shared", ["base", "copy"])
def test_a_value_that_yaml_shares_is_not_changed(shared):
    text = "base: &base\n  url: old\ncopy: *base\n"
    wanted = parsed(text, "yaml")
    wanted[shared]["url"] = "new"
    with pytest.raises(NotEditableError):
        edited(text, "yaml", wanted)


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("json", '{"a": 1'),
        ("json", '{"a": 1} /* never closed'),
        ("json", "{,}"),
        ("json", '{"a": NaN}'),
        ("json", '"a": {}'),
        ("json", "[]"),
        ("json", "[" * 5000),
        ("toml", "a = 1\na = 2"),
        ("yaml", "a: [1"),
        ("yaml", "a: 1\n---\nb: 2"),
        ("yaml", "a: &a [*a]"),
        ("yaml", "k0: &k0 [1]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(40))),
    ],
    ids=lambda value: value[:20],
)
def test_what_does_not_parse_is_never_taken_for_an_empty_file(format, text):
    with pytest.raises(NotParsableError):
        parsed(text, format)
