"""Records with a `prompt`. That of a completions endpoint is text or token ids, and needs no chat template.

{"prompt": "User: Depth?\\nBot:", "max_tokens": 9, "response": {"choices": [{"text": " 2 m."}]}}
{"prompt_token_ids": [5, 6, 7], "output_token_ids": [8]}

A prompt with a system prompt beside it is a user's message, which the server puts through its template. Ollama's
`generate` and many data sets have that form. Other data sets have a list of messages as the prompt.

{"system": "Be brief.", "prompt": "Depth?", "response": "2 m."}
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from vocabsmith.traffic.logs.answers import answer_in
from vocabsmith.traffic.logs.entries import LogEntry, nested_value
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.formats.message_list import (
    note_unread_response,
    read_message_list,
    response_text,
    system_prompt,
)
from vocabsmith.traffic.logs.formats.served import check_was_served
from vocabsmith.traffic.logs.formats.streamed import with_joined_stream
from vocabsmith.traffic.logs.messages import parse_embedded_json
from vocabsmith.traffic.logs.model import REQUEST, Record

_PROMPT_KEYS = ("prompt", "prompt_token_ids", "input_ids")
_OUTPUT_KEYS = ("completion", "output", "generated_text")
_OUTPUT_ID_KEYS = ("output_token_ids", "output_ids", "completion_token_ids", "completion_ids")
_UNPLACED_KEYS = ("suffix", "context", "tools", "images")  # Each server puts these into a prompt in its own way.


def recognizes(entry: LogEntry) -> bool:
    fields = entry.fields
    # A corpus may have its ids beside its text.
    return "prompt" in fields or "prompt_token_ids" in fields or ("input_ids" in fields and "text" not in fields)


def gather(entries: Iterator[LogEntry]) -> Iterator[LogEntry]:
    """Yield an entry for each prompt of a batch, with its own completion. The server makes a request of each."""
    for entry in entries:
        prompts = _prompt(entry)
        if not prompts or not isinstance(prompts, list) or not all(isinstance(item, str | list) for item in prompts):
            yield entry
            continue
        usage = entry.request.usage if len(prompts) == 1 else None  # A batch's counts are sums.
        outputs = _outputs_of_batch(entry, len(prompts))
        for index, prompt in enumerate(prompts):
            fields = {**entry.fields, "prompt": prompt, **{key: values[index] for key, values in outputs.items()}}
            response = answer_in(parse_embedded_json(fields.get("response")))
            yield replace(entry, fields=fields, response=response, request=replace(entry.request, usage=usage))


def read(entry: LogEntry) -> Record:
    entry = with_joined_stream(entry)
    prompt = _prompt(entry)
    if isinstance(nested_value(parse_embedded_json(prompt), 0, "role"), str) and not _is_sent(entry):
        return _read_chat(entry, parse_embedded_json(prompt))
    if system_prompt(entry):
        if prompt and isinstance(prompt, str) and not entry.fields.get("raw"):  # Ollama's word for no template.
            return _read_chat(entry, [{"role": "user", "content": prompt}])
        entry.note("request", "had a system prompt that was left out, beside a prompt that takes no template")
    _note_unplaced(entry, _UNPLACED_KEYS)
    request = entry.plain_request(prompt, _output(entry, prompt))
    if request.output is None:
        check_was_served(entry)
    return Record(fields=entry.fields, request=request, unit=REQUEST)


def _prompt(entry: LogEntry) -> Any:
    """Return the entry's prompt. Text is preferred to ids, since a patch can spell it in its own way."""
    return next((entry.fields[key] for key in _PROMPT_KEYS if entry.fields.get(key)), None)


def _is_sent(entry: LogEntry) -> bool:
    """Whether the prompt is a string in a request to a server, which takes it as text even if it looks like a chat."""
    return isinstance(_prompt(entry), str) and (bool(entry.body) or "max_tokens" in entry.fields)


def _read_chat(entry: LogEntry, raw_messages: list[Any]) -> Record:
    """Read a prompt as one chat request, whose reply is the completion."""
    _note_unplaced(entry, ("suffix", "context", "images"))
    response = _output(entry, "", warn=False) or entry.response
    record = read_message_list(replace(entry, response=response), raw_messages)
    record.request.api = None  # `system` and `max_tokens` are no sign of Anthropic's here.
    record.unit = REQUEST
    return record


def _note_unplaced(entry: LogEntry, keys: tuple[str, ...]) -> None:
    for key in keys:
        if entry.fields.get(key):
            entry.note("request", f"had {key!r} beside the prompt, which was left out")


def _output(entry: LogEntry, prompt: Any, *, warn: bool = True) -> Any:
    """Return what the model wrote, or None. Ids are preferred after a prompt of ids, and text after one of text."""
    answer, choices = entry.response, _choices(entry)
    choice = choices[0] if len(choices) == 1 else _first_choices(choices, 1)[0]
    texts = [nested_value(choice, "text"), nested_value(answer, "response"), response_text(entry)]
    texts.append(nested_value(answer, "content", 0, "text"))  # Of a stream that was joined.
    ids = [nested_value(choice, "token_ids")]
    if isinstance(answer, list) and isinstance(nested_value(answer, 0), int):
        ids.append(answer)
    if "response" not in entry.conversions.field_map:
        texts += [entry.fields.get(key) for key in _OUTPUT_KEYS]
        ids += [entry.fields.get(key) for key in _OUTPUT_ID_KEYS]
    candidates = [*texts, *ids] if isinstance(prompt, str) else [*ids, *texts]
    output = next((candidate for candidate in candidates if candidate and isinstance(candidate, str | list)), None)
    if output is None:
        if warn:
            note_unread_response(entry)
        return None
    if entry.fields.get("echo") and isinstance(prompt, str | list) and output[: len(prompt)] == prompt:
        return output[len(prompt) :]
    return output


def _outputs_of_batch(entry: LogEntry, prompts: int) -> dict[str, list[Any]]:
    """Return each field that has outputs, as one for each prompt. They are None where it has another number of them."""
    outputs: dict[str, list[Any]] = {}
    for key in ("response", *_OUTPUT_KEYS, *_OUTPUT_ID_KEYS):
        value = entry.fields.get(key)
        if key == "response" and (choices := _choices(entry)):
            outputs[key] = [{"choices": [choice]} for choice in _first_choices(choices, prompts)]
        elif isinstance(value, list) and len(value) == prompts and isinstance(value[0], str | list):
            outputs[key] = value
        elif isinstance(value, str | list) and prompts > 1:
            entry.note("batch", f"had a {key!r} that is not one for each prompt, which was left out")
            outputs[key] = [None] * prompts
    return outputs


def _choices(entry: LogEntry) -> list[Mapping[str, Any]]:
    """Return the choices of the server's answer, which may also stand beside the prompt."""
    choices = nested_value(entry.response, "choices") or entry.fields.get("choices")
    if isinstance(choices, list) and all(isinstance(choice, Mapping) for choice in choices):
        return choices
    return []


def _first_choices(choices: list[Mapping[str, Any]], prompts: int) -> list[Mapping[str, Any]]:
    """Return the first choice for each prompt. With n = 2, those of the second prompt have the indices 2 and 3."""
    each = max(len(choices) // prompts, 1)
    by_index = {str(choice.get("index", position)): choice for position, choice in enumerate(choices)}
    return [by_index.get(str(number * each), {}) for number in range(prompts)]


FORMAT = LogFormat(name="prompt", recognizes=recognizes, read=read, gather=gather)
