"""The hashes by which a conversation and a whole trace are known again, however they were stored."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from vocabsmith.traffic.logs.formats.mooncake import TIME_STEPS
from vocabsmith.traffic.logs.model import Conversation, Request
from vocabsmith.traffic.logs.pool import content_key, loaded
from vocabsmith.traffic.logs.times import is_date

_DIGEST_DIGITS = 16
_DEFAULT_SETTINGS = {"add_generation_prompt": True, "continue_final_message": False, "tool_choice": "auto"}


def conversation_digest(conversation: Conversation) -> str:
    """Hash a conversation's longest prompt. Stored splits know conversations by this, so it must never change."""
    request = conversation.longest
    content = json.dumps([request.messages, request.tools, request.plain_prompt, request.blocks], default=loaded)
    return hashlib.sha256(content.encode()).hexdigest()[:_DIGEST_DIGITS]


def trace_hash(conversations: Sequence[Conversation], *, replies_taken: int) -> str:
    """Hash each conversation's digest, with the length, time, tenant and number of each of its requests.

    Whatever else changes a result is hashed only where a trace has it, so that stored signatures of others still match.
    """
    models = {request.model for conversation in conversations for request in conversation.requests}
    sha256 = hashlib.sha256()
    for conversation in conversations:
        requests = conversation.requests
        basics = [(request.length, _hashed_time(request), request.tenant, request.number) for request in requests]
        sha256.update(repr((conversation.digest, basics)).encode())
        extras = [_extras(request, with_model=len(models) > 1) for request in requests]
        if any(extras):
            sha256.update(json.dumps(extras).encode())
    if replies_taken:
        sha256.update(f"{replies_taken} replies taken".encode())
    return sha256.hexdigest()


def _hashed_time(request: Request) -> float | None:
    """Return a request's time. That of a Mooncake trace is hashed in its own unit."""
    if request.blocks is None or request.time is None or is_date(request.time):
        return request.time
    return round(request.time * TIME_STEPS, 6)


def _extras(request: Request, *, with_model: bool) -> dict[str, Any]:
    """Return what sets a request apart from a plain one to the only model of a trace."""
    extras = {}
    for name, value in (request.settings or {}).items():
        if value != _DEFAULT_SETTINGS.get(name):
            extras[name] = value
    if with_model:
        extras["model"] = request.model
    if request.output:
        extras["output"] = content_key(repr(request.output.load()).encode()).hex()
    if request.api and (request.ends_in_prefill or _has_system_blocks(request)):
        extras["api"] = request.api
    return extras


def _has_system_blocks(request: Request) -> bool:
    """Whether the system prompt is in several parts, which an engine joins in a way that depends on the API."""
    if not request.history or request.history[0]["role"] != "system":
        return False
    content = request.history[0].get("content")
    return isinstance(content, list) and len(content) > 1
