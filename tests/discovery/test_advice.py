"""Which listings get advice for their publisher."""

from dataclasses import replace

import pytest

from mcp_hub_mcp.catalog.model import Operation, Resource
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.trust.model import Server, Verification
from mcp_hub_mcp.usecases.advise import advice_for
from tests.support.messages import codes

TOOLS = (Operation("get_balance", "Days of leave that are left"),)
GOOD = Server(
    "hub",
    "Leave",
    1,
    description="Shows the days off that you have left, and requests leave.",
    tools=TOOLS,
    launches=(Launch(label="http", transport="sse", url="https://leave.example.com/mcp"),),
)


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({}, []),
        ({"description": "연차 조회, 신청"}, ["advice.few_words"]),
        ({"description": "查询剩余年假并提交请假申请"}, []),
        ({"tools": ()}, ["advice.no_tools"]),
        ({"tools": (), "verification": Verification("working", tools=TOOLS)}, []),
        ({"tools": (), "resources": (Resource("leave://policy"),)}, []),
        ({"tools": (*TOOLS, Operation("request_leave"))}, ["advice.undescribed_tools"]),
        ({"launches": ()}, ["advice.no_usable_config"]),
        ({"launches": (), "in_house": False}, []),
    ],
)
def test_advice_names_what_is_missing(changes, advice):
    assert codes(advice_for(replace(GOOD, **changes))) == advice
