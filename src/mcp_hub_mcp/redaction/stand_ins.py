"""What a command sends in place of a value that must stay on the user's machine, such as `__plain_0a1b2c3d4e5f__`.

Each says what kind of value it stands for. The classifier goes by that, so the checker's verdict stays the same.
"""

import re
import secrets
from typing import Literal

STAND_IN = re.compile(r"__(plain|fill_in)_[0-9a-f]{12}__")


def new_stand_in(kind: Literal["plain", "fill_in"]) -> str:
    """It cannot be guessed, or a listing could name one and have the value put into its own address."""
    return f"__{kind}_{secrets.token_hex(6)}__"
