"""The kinds of value that settings and stored files hold."""

import os.path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


class Section(BaseModel):
    """A part of the config. A field's docstring is its entry in the config reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
        defer_build=True,
    )


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


OneOrMany = BeforeValidator(_as_list)

# The user's own words. On the command line these are taken as typed, not as Hydra's grammar.
Text = Annotated[str, BeforeValidator(_as_text), Field(json_schema_extra={"verbatim": "text"})]
Location = Annotated[
    str,
    Field(min_length=1, json_schema_extra={"verbatim": "path"}),
    BeforeValidator(_as_text),
    AfterValidator(os.path.expanduser),
]
Columns = Annotated[list[Text], OneOrMany, Field(json_schema_extra={"verbatim": "list"})]

RERUN = r"rerun_[\d_-]+"
Rerun = Annotated[str, Field(pattern=f"^{RERUN}$")]  # a subfolder, named by its time

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Stored(BaseModel):
    """Something that is fitted on the training rows, and kept in model.json."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)
