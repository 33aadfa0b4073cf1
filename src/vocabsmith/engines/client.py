"""Send token ids to a server, and read its own count of what it computed. One small class for each engine."""

import ipaddress
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import httpx

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.sources import public_name

KEY_VARIABLE = "VOCABSMITH_API_KEY"


class ServerError(VocabsmithError):
    """A server is dead, silent, or does not answer as it should."""


class Reply(NamedTuple):
    cached: int
    computed: int
    seconds: float  # To the first token, which is the only one.


class Client(ABC):
    engine: ClassVar[str]
    takes_salt: ClassVar[bool] = True  # A request that bears a new salt finds nothing in the cache.
    cold_advice: ClassVar[str] = "Use a version that takes cache_salt"
    count_advice: ClassVar[str] = "Turn its prefix cache on"

    def __init__(self, url: str, timeout: float, key: str | None = None) -> None:
        self.name, self._timeout = public_name(url), timeout
        key = (key or os.environ.get(KEY_VARIABLE, "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise VocabsmithError(f"{KEY_VARIABLE} holds characters that no key has. Set it anew.")
        try:
            address = httpx.URL(url)
            if address.scheme not in ("http", "https") or not address.host:
                raise httpx.InvalidURL("")
        except httpx.InvalidURL:
            raise VocabsmithError(f"--url cannot be {self.name!r}. Give one such as http://localhost:8000.") from None
        self._secrets = [one for one in (key, address.password, *address.params.values()) if one]
        self._http = httpx.Client(
            base_url=address.copy_with(path=address.path.rstrip("/").removesuffix("/v1") or "/", query=None),
            params=address.params,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=timeout,
            trust_env=not _is_loopback(address.host),  # A proxy is no way to this machine.
        )

    def close(self) -> None:
        self._http.close()

    def send(self, ids: Sequence[int], salt: str) -> Reply:
        started = time.perf_counter()
        try:
            total, cached = self._complete(list(ids), salt)
            if type(total) is not int or type(cached) is not int or not 0 <= cached <= total:
                raise TypeError
        except (LookupError, TypeError, AttributeError):
            raise ServerError(f"{self.name}: does not answer as {self.engine} does. Check --engine.") from None
        if total != len(ids):
            raise ServerError(
                f"{self.name}: counted {total:,} tokens in a prompt of {len(ids):,}, so it cuts or changes prompts. "
                "Give a --context that it can hold."
            )
        return Reply(cached, total - cached, time.perf_counter() - started)

    def context(self) -> int | None:
        """The most tokens that a request may have, its output included, if the server says."""
        try:
            found = self._context()
        except (LookupError, TypeError, AttributeError):
            return None
        return found if type(found) is int else None

    def tokenize(self, text: str) -> list[int] | None:
        """The ids that the server itself gives to a text, if it says."""
        answer = self.call("/tokenize", self._tokenizing(text), optional=True)
        found = answer.get("tokens") if isinstance(answer, dict) else None
        return found if isinstance(found, list) else None

    def call(self, path: str, body: dict[str, Any] | None = None, *, optional: bool = False) -> Any:
        try:
            response = self._http.get(path) if body is None else self._http.post(path, json=body)
        except httpx.TimeoutException:
            raise ServerError(
                f"{self.name}: gave no answer in {self._timeout:g} s. Check the server, or give a longer --timeout."
            ) from None
        except httpx.HTTPError as error:
            raise ServerError(
                f"{self.name}: cannot be reached ({self._scrubbed(str(error) or type(error).__name__)}). "
                "Check that the server is running."
            ) from None
        if response.status_code in (401, 403):
            raise ServerError(f"{self.name}: refused access (HTTP {response.status_code}). Set {KEY_VARIABLE}.")
        try:
            return response.raise_for_status().json()
        except (httpx.HTTPStatusError, ValueError):
            if optional:
                return None
            raise ServerError(
                f"{self.name}: answered {path} with HTTP {response.status_code} ({self._scrubbed(response.text)}). "
                "Check --engine, and that it serves this model."
            ) from None

    def _scrubbed(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "...")
        return " ".join(text.split())[:200]

    @abstractmethod
    def _complete(self, ids: list[int], salt: str) -> tuple[int, int]:
        """Ask for one token. Return the prompt's tokens and the cached ones, as the server counts them."""

    @abstractmethod
    def _context(self) -> Any: ...

    def _tokenizing(self, text: str) -> dict[str, Any]:
        return {"prompt": text, "add_special_tokens": False}


class LlamaCpp(Client):
    engine, takes_salt = "llama.cpp", False
    cold_advice = count_advice = "Start it with -np 1 -cram 0"

    def _complete(self, ids: list[int], salt: str) -> tuple[int, int]:
        body = {"prompt": ids, "n_predict": 1, "temperature": 0, "cache_prompt": True}
        timings = self.call("/completion", body)["timings"]  # Not `tokens_cached`, which is the slot's length.
        return timings["prompt_n"] + timings["cache_n"], timings["cache_n"]

    def _context(self) -> Any:
        return self.call("/props", optional=True)["default_generation_settings"]["n_ctx"]

    def _tokenizing(self, text: str) -> dict[str, Any]:
        return {"content": text, "add_special": False, "parse_special": True}


class Vllm(Client):
    engine = "vllm"
    count_advice = "Start it with --enable-prompt-tokens-details and its prefix cache on"
    _card: dict[str, Any] | None = None

    def _model(self) -> dict[str, Any]:
        self._card = self._card or self.call("/v1/models")["data"][0]
        return self._card

    def _complete(self, ids: list[int], salt: str) -> tuple[int, int]:
        body = {"model": self._model()["id"], "prompt": ids, "max_tokens": 1, "temperature": 0, "cache_salt": salt}
        usage = self.call("/v1/completions", body)["usage"]
        # Some versions leave the details out when the hit is 0. `probe_block` shows first that a hit is reported.
        return usage["prompt_tokens"], (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0

    def _context(self) -> Any:
        return self._model()["max_model_len"]


class Sglang(Client):
    engine = "sglang"

    def _complete(self, ids: list[int], salt: str) -> tuple[int, int]:
        body = {"input_ids": ids, "sampling_params": {"max_new_tokens": 1, "temperature": 0}, "cache_salt": salt}
        counts = self.call("/generate", body)["meta_info"]
        return counts["prompt_tokens"], counts["cached_tokens"]

    def _context(self) -> Any:
        return self.call("/v1/models", optional=True)["data"][0]["max_model_len"]


CLIENTS: dict[str, type[Client]] = {one.engine: one for one in (LlamaCpp, Vllm, Sglang)}


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
