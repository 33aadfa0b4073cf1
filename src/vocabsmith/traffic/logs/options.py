"""What a user may give as a log, and the options that say how it is read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from vocabsmith.common.option_kinds import OneOf, Text
from vocabsmith.common.options import Option, PathLike
from vocabsmith.inputs.options import DecodingOptions

Traces = PathLike | Iterable[PathLike] | Iterable[Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class TraceOptions(DecodingOptions):
    """The options of every command that reads a log."""

    tenant_field: Annotated[
        str | None, Option(Text("NAME"), "Records that differ in this field share no cache. Default: cache_salt.")
    ] = None
    unit: Annotated[
        str | None, Option(OneOf(("conversation", "request")), "What one record is. Default: recognised.")
    ] = None
