"""Learn what a live server's cache does, before it is measured."""

import hashlib
import secrets

from vocabsmith.engines.client import Client, ServerError
from vocabsmith.engines.engine import Engine

_LONGEST_PROBE = 2048


def new_salt() -> str:
    """Return a cache salt that no earlier request had."""
    return secrets.token_hex(12)


def salt_of_tenant(salt: str, tenant: str | None) -> str:
    """Return a salt that differs by run and by tenant, and does not show the tenant's name."""
    return hashlib.sha256(repr((salt, tenant)).encode()).hexdigest()[:32]


def probe_block_size(client: Client, engine: Engine, *, token: int, longest_prompt: int) -> int:
    """Show that the server reports hits, and return its unit of reuse, which differs between versions and devices.

    A repeated prompt of n tokens hits B · ((n - 1) // B). We double n - 1 until it hits at all, and that hit is one
    block: with blocks of 48, a prompt of 33 tokens hits 0, and one of 65 hits 48. The prompts repeat `token`.
    """
    length = 2
    while True:
        prompt, salt = [token] * length, new_salt()
        client.send(prompt, salt)
        hit = client.send(prompt, salt).cached
        if hit:
            return hit
        if length >= min(longest_prompt, _LONGEST_PROBE):
            raise ServerError(
                f"{client.name}: reports no hit for a prompt that it has just had. {engine.no_hit_advice}."
            )
        length = min(2 * length - 1, longest_prompt)
