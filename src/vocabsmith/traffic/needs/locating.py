"""Find a message in the prompt that a chat template wrote."""

import re

from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.model import Message

Span = tuple[int, int]  # A start and a stop, in characters.

_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")
_MOST_ESCAPE_GROWTH = 12  # One character can become two escapes such as \ud83d.


def written_texts(message: Message) -> tuple[list[str], list[str]]:
    """Return a reply's reasoning, text and names of calls, in the order of writing; and then its arguments."""
    reasoning = next((message[key] for key in _REASONING_KEYS if message.get(key)), "")
    thought, _, answer = text_of(message).rpartition("</think>")
    functions = [call["function"] for call in message.get("tool_calls", ())]
    parts = [reasoning, thought.replace("<think>", ""), answer, *(function["name"] for function in functions)]
    arguments = [str(function.get("arguments", "")) for function in functions]
    return [part.strip() for part in parts if part.strip()], arguments


def find_last(wanted: str, text: str, stop: int) -> Span | None:
    """Return where a text last has `wanted` before `stop`, as it is or with escapes, which change no plain word."""
    start = text.rfind(wanted, 0, stop)
    if start >= 0:
        return start, start + len(wanted)
    words = _ASCII_WORD.findall(wanted)
    if not words or (start := text.rfind(words[-1], 0, stop)) < 0:
        return None
    stop = start + len(words[-1])
    earliest = max(stop - _MOST_ESCAPE_GROWTH * len(wanted), 0)
    for word in reversed(words[:-1]):
        start = text.rfind(word, earliest, start)
        if start < 0:
            return None
    return start, stop
