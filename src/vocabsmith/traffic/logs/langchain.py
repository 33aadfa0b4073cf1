"""LangChain's ways of serialising a message."""

from collections.abc import Mapping
from typing import Any

_ROLES = ("system", "human", "ai", "tool", "function")


def plain_message(raw: Any) -> Any:
    """Return a message that LangChain has serialised as a plain one. Any other comes back as it is.

    It writes `{"type": "human", "content": ...}`, perhaps with the fields under `data` or `kwargs`.
    """
    if not isinstance(raw, Mapping) or "role" in raw or "from" in raw:
        return raw
    fields = raw.get("kwargs") or raw.get("data") or raw
    if not isinstance(fields, Mapping):
        return raw
    names = [fields.get("type"), raw.get("type")]
    if isinstance(raw.get("id"), list):  # ["langchain", "schema", "messages", "HumanMessage"]
        names += raw["id"][-1:]
    kinds = (str(name).lower().removesuffix("chunk").removesuffix("message") for name in names)
    role = fields.get("role") or next((kind for kind in kinds if kind in _ROLES), None)
    return without_extras({**fields, "role": role})


def without_extras(message: Any) -> Any:
    """Put a message's `additional_kwargs` in their usual places. They are as the provider sent them, so they win."""
    if not isinstance(message, Mapping) or not isinstance(message.get("additional_kwargs"), Mapping):
        return message
    own = {key: value for key, value in message.items() if key != "additional_kwargs"}
    return own | {key: value for key, value in message["additional_kwargs"].items() if value}
