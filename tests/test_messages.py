"""Every code has its words, every pattern is used, and each gets the parameters that it names."""

import ast
import re
from pathlib import Path
from string import Formatter

import pytest

from mcp_hub_mcp import messages
from mcp_hub_mcp.messages import ENGLISH, Message, patterns

FOLDER = Path(messages.__file__).parent
TOPICS = sorted(file.stem for file in (FOLDER / ENGLISH).glob("*.toml"))
CODE = re.compile(rf"(?:{'|'.join(TOPICS)})\.[a-z0-9_]+")


def fields_of(pattern):
    return {field for _, field, _, _ in Formatter().parse(pattern) if field}


def english(code):
    topic, _, name = code.partition(".")
    return patterns(ENGLISH, topic).get(name)


@pytest.fixture(scope="module")
def nodes():
    files = FOLDER.parent.rglob("*.py")
    return [node for file in files for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))]


def test_each_message_is_given_the_parameters_that_its_words_name(nodes):
    wrong = []
    for node in nodes:
        if not (isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant)):
            continue
        callee, code = ast.unparse(node.func), str(node.args[0].value)
        if (
            callee == "Message"
            or callee.endswith(".add_context")
            or (callee.endswith("Error") and CODE.fullmatch(code))
        ):
            given = {keyword.arg for keyword in node.keywords} | (
                {"cause"} if "add_context" in callee else set()
            )
            if english(code) is None or not fields_of(english(code)) <= given:
                wrong.append(ast.unparse(node))
    assert wrong == []


def test_no_pattern_is_left_over(nodes):
    literals = {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert {f"{topic}.{name}" for topic in TOPICS for name in patterns(ENGLISH, topic)} - literals == set()


@pytest.mark.parametrize("topic", sorted(file.stem for file in (FOLDER / "ko").glob("*.toml")))
def test_a_topic_that_has_korean_has_all_of_it(topic):
    korean = patterns("ko", topic)
    assert korean.keys() == patterns(ENGLISH, topic).keys()
    for name, pattern in korean.items():
        assert pattern.count("`") % 2 == 0, name
        if name != "day":  # which takes the month's number in place of its name
            assert fields_of(pattern) <= fields_of(patterns(ENGLISH, topic)[name]), name


def test_a_parameter_is_never_read_as_a_pattern_and_a_nested_message_is_translated_too():
    message = Message("config.about", name="{text} 100%", text=Message("health.crashed", tasks="{0}"))
    assert message.worded("ko") == "{text} 100%: 중단됨: {0}"
