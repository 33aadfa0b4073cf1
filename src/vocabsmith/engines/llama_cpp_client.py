"""The client of llama.cpp's server. It takes no salt, and each of its slots remembers one request."""

import time
from typing import TYPE_CHECKING, Any

from vocabsmith.engines.chat_client import CHAT_PATH, UNKNOWN_ID, ChatAnswer, ChatCall, ChatClient
from vocabsmith.engines.client import ServerError, Usage

if TYPE_CHECKING:
    from vocabsmith.engines.connection import Connection

# It answers HTTP 500 if what it wrote is not UTF-8, or does not fit the form that it reads from the chat template.
_UNPARSED = "Failed to parse"
_WRITE_A_LETTER = {"logit_bias": [["a", 10_000]]}
# Only its log-probabilities name the ids of a chat reply. Those after sampling cost no sort of the vocabulary.
_NAME_THE_IDS = {"logprobs": True, "top_logprobs": 1, "post_sampling_probs": True}


class LlamaCppClient(ChatClient):
    """Sends token ids to `/completion`. With --chat, each lane keeps to the slot of its number."""

    def __init__(self, connection: "Connection", engine_name: str) -> None:
        super().__init__(connection, engine_name)
        self._held: dict[int, list[int]] = {}  # By slot, once lanes are open: the ids that it was left with.

    def complete(self, ids: list[int], salt: str) -> Usage:
        return _usage(self._timings(ids, tokens=1))

    def write(self, ids: list[int], salt: str, *, tokens: int) -> Any:
        return self._timings(ids, tokens=tokens)["predicted_n"]

    def ask_context(self) -> Any:
        return self.connection.call("/props", optional=True)["default_generation_settings"]["n_ctx"]

    def tokenize_body(self, text: str) -> dict[str, Any]:
        return {"content": text, "add_special": False, "parse_special": True}

    def open_lanes(self, count: int, *, token: int) -> None:
        properties = self.connection.call("/props")
        slots = properties.get("total_slots") if isinstance(properties, dict) else None
        if type(slots) is not int:
            raise self.not_this_engine()
        if slots < count:
            raise ServerError(
                f"{self.name}: has too few slots for {count} conversations at once. Start it with -np {count} -cram 0, "
                f"or give --concurrency {slots}."
            )
        for slot in range(count):
            self._held[slot] = [token]
            self._restore(slot)

    def ask_chat(self, call: ChatCall) -> ChatAnswer:
        call.admitted()  # No other lane touches its slot.
        text = self.connection.call("/apply-template", call.body)["prompt"]
        prompt_ids = self.connection.call("/tokenize", self.tokenize_body(text) | {"add_special": True})["tokens"]
        body = call.body | _NAME_THE_IDS | {"id_slot": call.lane, "cache_prompt": True}
        while True:
            try:
                answer = self._ask_once(body)
                break
            except ServerError as error:
                if _UNPARSED not in str(error) or "logit_bias" in body:
                    raise
            # The counts were lost with the reply. Put the slot back as it was, and ask for less.
            self._restore(call.lane)
            body |= {"max_tokens": body["max_tokens"] // 2} if body["max_tokens"] > 1 else _WRITE_A_LETTER

        answer.prompt_ids = prompt_ids
        answer.shortened = body["max_tokens"] < call.body["max_tokens"] or "logit_bias" in body
        self._held[call.lane] = prompt_ids + [token for token in answer.written_ids[:-1] if token != UNKNOWN_ID]
        return answer

    def _ask_once(self, body: dict[str, Any]) -> ChatAnswer:
        """Ask for a whole reply. A stream would not name the ids that add nothing to its text."""
        started = time.perf_counter()
        response = self.connection.call(CHAT_PATH, body)
        timings, choice = response["timings"], response["choices"][0]
        seconds = time.perf_counter() - started - timings["predicted_ms"] / 1000
        answer = ChatAnswer(usage=_usage(timings), seconds=max(seconds, timings["prompt_ms"] / 1000))
        answer.add_choice(choice)
        answer.written_ids = self._written_ids(
            (choice.get("logprobs") or {}).get("content", []), timings["predicted_n"]
        )
        return answer

    def _written_ids(self, named: list[dict[str, Any]], count: int) -> list[int]:
        """Return the `count` ids of a reply, given those that the server named.

        It names no token that ends within a character, and gives that text to the next one. We take such text to have
        been written in its usual spelling.
        """
        ids: list[int] = []
        for token in named:
            spelling = [token["id"]]
            if len(named) < count and not token["token"].isascii():
                usual = self._spelling(token["token"])
                if usual[-1:] == spelling:
                    spelling = usual
            ids += spelling
        return ids + [UNKNOWN_ID] * (count - len(ids))

    def _spelling(self, text: str) -> list[int]:
        """Return the ids of a text that starts a line. Alone, some tokenizers would put a space before it."""
        line_end, whole = self.tokenize("\n") or [], self.tokenize("\n" + text) or []
        return whole[len(line_end) :]

    def _restore(self, slot: int) -> None:
        self._timings(self._held[slot], tokens=1, slot=slot)

    def _timings(self, ids: list[int], *, tokens: int, slot: int | None = None) -> Any:
        """Have so many letters written after a prompt, in this slot or in any, and return the server's figures."""
        body = {"prompt": ids, "n_predict": tokens, "temperature": 0, "cache_prompt": True, **_WRITE_A_LETTER}
        if slot is None and self._held:  # A probe must find its own prompt again, however short that is.
            slot = 0
        if slot is not None:
            body["id_slot"] = slot
        return self.connection.call("/completion", body)["timings"]


def _usage(timings: dict[str, Any]) -> Usage:
    """Read the counts from `timings`. An answer's `tokens_cached` is not the hit, but the slot's length."""
    return Usage(prompt_tokens=timings["prompt_n"] + timings["cache_n"], cached_tokens=timings["cache_n"])
