"""The aids to start-up leave pydantic as they found it."""

import pytest
from pydantic import BaseModel, ValidationError

from mcp_hub_mcp.runtime.imports import deferred_model_builds


def test_only_the_models_defined_in_the_block_are_built_late_and_they_still_validate():
    with deferred_model_builds():

        class Inside(BaseModel):
            number: int

    class Outside(BaseModel):
        number: int

    assert (Inside.__pydantic_complete__, Outside.__pydantic_complete__) == (False, True)
    assert Inside(number="7").model_dump() == {"number": 7}
    with pytest.raises(ValidationError):
        Inside(number="seven")
