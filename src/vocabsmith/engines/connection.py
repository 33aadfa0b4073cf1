"""JSON over HTTP to one server, with errors that say what to do and that show no key."""

import ipaddress
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.engines.client import ServerError
from vocabsmith.inputs.sources import public_name

KEY_VARIABLE = "VOCABSMITH_API_KEY"
_LONGEST_QUOTE = 200


class Connection:
    """The way to one server. Making it checks the URL and the key, and sends nothing."""

    def __init__(self, url: str, *, timeout: float, key: str | None = None, name: str | None = None) -> None:
        """By default, `key` is that in the environment, and errors name the server by its URL less any secrets."""
        self.name = name or public_name(url)
        self._timeout = timeout
        key = (key or os.environ.get(KEY_VARIABLE, "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise VocabsmithError(f"{KEY_VARIABLE} holds characters that no key has. Set it anew.")
        address = _web_address(url)
        if address is None:
            raise VocabsmithError(f"--url cannot be {self.name!r}. Give one such as http://localhost:8000.")
        self._secrets = [secret for secret in (key, address.password, *address.params.values()) if secret]
        root = address.path.rstrip("/").removesuffix("/v1")  # OpenAI's clients are given a URL that ends so.
        self._http = httpx.Client(
            base_url=address.copy_with(path=root or "/", query=None),
            params=address.params,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=timeout,
            trust_env=not _is_loopback(address.host),  # A proxy is no way to this machine.
        )

    def close(self) -> None:
        self._http.close()

    def call(self, path: str, body: dict[str, Any] | None = None, *, optional: bool = False) -> Any:
        """POST the body, or GET if there is none, and return the answer's JSON.

        With `optional`, return None if the server has no such path or gives no JSON.
        """
        with self._transport_errors():
            response = self._http.get(path) if body is None else self._http.post(path, json=body)
        self._check_access(response)
        try:
            return response.raise_for_status().json()
        except (httpx.HTTPStatusError, ValueError):
            if optional:
                return None
            raise self._bad_answer(path, f"HTTP {response.status_code}", response.text) from None

    def events(self, path: str, body: dict[str, Any]) -> Iterator[Any]:
        """POST the body, and yield the JSON of each server-sent event as it comes."""
        with self._transport_errors(), self._http.stream("POST", path, json=body) as response:
            self._check_access(response)
            if not response.is_success:
                response.read()
                raise self._bad_answer(path, f"HTTP {response.status_code}", response.text)
            for line in _lines(response.iter_bytes()):
                name, _, data = line.partition(b":")
                if name != b"data" or data.strip() == b"[DONE]":
                    continue
                try:
                    event = json.loads(data)
                except ValueError:
                    event = None
                if not isinstance(event, dict) or "error" in event:
                    raise self._bad_answer(path, "an error", data.decode(errors="replace"))
                yield event

    @contextmanager
    def _transport_errors(self) -> Iterator[None]:
        """Turn the errors of a server that is silent or gone into ours."""
        try:
            yield
        except httpx.TimeoutException:
            raise ServerError(
                f"{self.name}: gave no answer in {self._timeout:g} s. Check the server, or give a longer --timeout."
            ) from None
        except httpx.HTTPError as error:
            raise ServerError(
                f"{self.name}: cannot be reached ({self._quote(str(error) or type(error).__name__)}). "
                "Check that the server is running."
            ) from None

    def _check_access(self, response: httpx.Response) -> None:
        if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise ServerError(f"{self.name}: refused access (HTTP {response.status_code}). Set {KEY_VARIABLE}.")

    def _bad_answer(self, path: str, what: str, text: str) -> ServerError:
        return ServerError(
            f"{self.name}: answered {path} with {what} ({self._quote(text)}). "
            "Check --engine, and that it serves this model."
        )

    def _quote(self, text: str) -> str:
        """Return the start of a text, on one line and without our secrets."""
        for secret in self._secrets:
            text = text.replace(secret, "...")
        return " ".join(text.split())[:_LONGEST_QUOTE]


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the lines of a stream. httpx's own would also end one at U+2028, which a reply may hold."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
    yield rest


def _web_address(url: str) -> httpx.URL | None:
    """Parse a URL. Return None unless it is HTTP or HTTPS and has a host."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        return None
    return address if address.scheme in ("http", "https") and address.host else None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
