"""What every reason is made of."""

from typing import Literal

from msgspec import Struct

from detector.model.formatting import snake_case

ModuleQuantity = Literal["rx", "tx", "bias"]


class Tagged(Struct, frozen=True, gc=False, tag_field="kind", tag=snake_case):
    """It is stored and printed as JSON with its class's name in snake case as `kind`, so new fields need defaults."""
