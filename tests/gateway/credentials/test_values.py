"""What a listing asks its user for, and where their values go."""

import pytest

from mcp_hub_mcp.gateway.credentials.access import Access
from mcp_hub_mcp.gateway.credentials.values import BadValueError, checked, fields_of, filled, with_saved
from mcp_hub_mcp.launch import HTTP, Input, Launch

URL = "https://wiki.example/mcp"
TENANT = Launch(
    HTTP,
    url="https://${SITE}.wiki.example/${SPACE}/mcp?key=${KEY}",
    headers={"Authorization": "Bearer ${TOKEN}", "X-Team": "docs"},
    inputs=(Input("SITE", secret=False), Input("SPACE", secret=False), Input("KEY"), Input("TOKEN")),
    optional=(Input("X-Region", secret=False),),
)
GIVEN = {"SITE": "acme", "SPACE": "팀/a", "KEY": "k&y#1 ${TOKEN}", "TOKEN": " bearer t0ken\n", "OTHER": "x"}


def test_values_stay_text_in_the_place_that_the_listing_gives_them():
    url, headers, _secrets = filled(TENANT, checked(TENANT, GIVEN))
    assert url == "https://acme.wiki.example/%ED%8C%80%2Fa/mcp?key=k%26y%231%20%24%7BTOKEN%7D"
    assert headers == {"Authorization": "Bearer t0ken", "X-Team": "docs"}
    assert filled(TENANT, checked(TENANT, GIVEN | {"X-Region": "eu"})).headers["X-Region"] == "eu"


@pytest.mark.parametrize(
    ("field", "value", "problem"),
    [
        ("TOKEN", "  ", "missing"),
        ("TOKEN", "a\r\nX-Admin: yes", "not_for_a_header"),
        ("TOKEN", "토큰", "not_for_a_header"),
        ("KEY", "k" * 8001, "too_long"),
        ("SITE", "other.example/", "not_for_a_host"),
        ("SITE", "a@other.example#", "not_for_a_host"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_value_is_refused_by_its_name_alone(field, value, problem):
    with pytest.raises(BadValueError) as refusal:
        checked(TENANT, GIVEN | {field: value})
    message, label = refusal.value.message, "key" if field == "KEY" else field
    assert (message.params["field"], message.code) == (label, f"connection.value_{problem}")
    assert value not in str(refusal.value)


def test_oauth_takes_the_place_of_the_authorization_header_and_of_nothing_else():
    values = checked(TENANT, GIVEN, with_oauth=True)
    assert set(values) == {"#0", "#1", "#2"}
    assert filled(TENANT, values, with_oauth=True).headers == {"X-Team": "docs"}
    assert filled(TENANT, values) is None


def test_a_key_left_in_a_listing_and_its_say_in_the_transport_are_dropped():
    headers = {"Authorization": "Bearer abc", "cookie": "a=b", "Host": "admin.example", "X-Team": "docs"}
    launch = Launch(HTTP, url="https://owner:abc@wiki.example/mcp", headers=headers)
    assert filled(launch, {})[:2] == (URL, {"X-Team": "docs"})
    assert [field.name for field in fields_of(launch)] == ["Authorization", "cookie"]


@pytest.mark.parametrize(("given", "sent"), [("t0ken", "Bearer t0ken"), ("Basic YTpi", "Basic YTpi")])
def test_a_listing_that_asks_for_nothing_can_still_be_given_a_token(given, sent):
    launch = Launch(HTTP, url=URL)
    assert filled(launch, checked(launch, {"Authorization": given})).headers == {"Authorization": sent}


def test_a_password_in_the_address_is_sent_as_basic_credentials():
    launch = Launch(HTTP, url="https://ada:${PASSWORD}@wiki.example/mcp")
    assert filled(launch, checked(launch, {"PASSWORD": "p@ss"}))[:2] == (
        URL,
        {"Authorization": "Basic YWRhOnBAc3M="},
    )


def test_secrets_are_hidden_in_each_form_that_a_server_may_repeat_and_other_values_are_not():
    access = Access(filled(TENANT, checked(TENANT, GIVEN | {"KEY": 'a"b&c'})), "", refused=None)
    text = 'acme: t0ken a"b&c {"key": "a\\"b&c"} ?key=a%22b%26c'
    assert access.hide(text) == 'acme: [hidden] [hidden] {"key": "[hidden]"} ?key=[hidden]'


@pytest.mark.parametrize(
    ("header", "listed", "entered"),
    [
        ("Authorization", "Basic ${KEY}", "ada-1:k3y-of-ada-0123456789"),
        ("Authorization", "${KEY}", "Basic azN5LW9mLWFkYS0wMTIzNDU2Nzg5Og=="),
        ("X-Auth-Token", "${KEY}", "Bearer k3y-of-ada-0123456789"),
        ("Cookie", "${KEY}", "user=ada-1; session=k3y-of-ada-0123456789"),
    ],
)
def test_the_part_of_a_secret_that_a_server_takes_out_of_it_is_hidden(header, listed, entered):
    launch = Launch(HTTP, url=URL, headers={header: listed}, inputs=(Input("KEY"),))
    access = Access(filled(launch, checked(launch, {"KEY": entered})), "", refused=None)
    assert access.hide("ada-1 has k3y-of-ada-0123456789") == "ada-1 has [hidden]"


def test_a_field_has_the_listings_own_label_and_shows_where_its_value_goes():
    launch = Launch(
        HTTP,
        url="https://${JIRA_MCP_SITE}.example/mcp?project=${JIRA_MCP_VALUE}",
        headers={"X-Jira-User": "${JIRA_MCP_JIRA_USER}", "Authorization": "Token ${JIRA_MCP_PAT}"},
    )
    assert [(field.label, field.pattern) for field in fields_of(launch)] == [
        ("SITE", "https://….example/mcp?project=<VALUE>"),
        ("project", "https://<SITE>.example/mcp?project=…"),
        ("X-Jira-User", "…"),
        ("PAT", "Token …"),
    ]


@pytest.mark.parametrize(
    ("scheme", "entered", "sent"),
    [("Token", "token abc", "abc"), ("Basic", "ada:pw", "YWRhOnB3"), ("Basic", "Basic YWRhOnB3", "YWRhOnB3")],
)
def test_a_value_is_brought_into_the_form_of_its_scheme(scheme, entered, sent):
    launch = Launch(HTTP, url=URL, headers={"Authorization": scheme + " ${TOKEN}"})
    assert filled(launch, checked(launch, {"TOKEN": entered})).headers == {
        "Authorization": f"{scheme} {sent}"
    }


def test_a_form_keeps_what_it_leaves_alone_but_sends_no_saved_secret_to_another_host():
    saved = checked(TENANT, GIVEN | {"X-Region": "eu"})
    untouched = {"SITE": "acme", "SPACE": "팀/a", "KEY": "", "TOKEN": "", "X-Region": "eu"}

    def after(changes, cleared=()):
        return checked(TENANT, with_saved(TENANT, untouched | changes, saved, cleared))

    assert after({}) == saved
    assert after({"TOKEN": "new"}) == saved | {"authorization#0": "new"}
    assert saved.keys() - after({"X-Region": ""}).keys() == {"x-region#0"}
    for changes, cleared in (({"SITE": "other"}, ()), ({}, ["KEY"])):
        with pytest.raises(BadValueError, check=lambda it: it.message.code == "connection.value_missing"):
            after(changes, cleared)


def test_a_form_shows_a_value_again_only_if_neither_its_name_nor_its_look_is_a_secrets():
    headers = {"X-User-Email": "${A}", "X-Api-Key": "${B}", "X-Workspace": "${C}"}
    launch = Launch(HTTP, url=URL, headers=headers, inputs=(Input("C", description="Keep it private"),))
    assert [field.may_show("ada@corp.example") for field in fields_of(launch)] == [True, False, False]
    assert not fields_of(launch)[0].may_show("Zq8fLw27xKp4Rb9TnV3c")
