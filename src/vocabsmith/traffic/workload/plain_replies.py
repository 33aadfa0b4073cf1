"""Where a log of plain prompts lacks the outputs, take each reply from the next prompt, which repeats it.

That needs the chat template, which says how a reply is opened and which special token ends it.
"""

import itertools
import re
from collections.abc import Iterator

from vocabsmith.traffic.workload.prompts import Prompts, SentRequest
from vocabsmith.traffic.workload.render import Renderer
from vocabsmith.traffic.workload.template_traits import ANSWER, QUESTION


def take_plain_replies(prompts: Prompts, renderer: Renderer, borders: re.Pattern[str]) -> None:
    """Give each plain request that lacks its reply the one that its conversation's next request shows."""
    if not any(map(_lacks_its_reply, prompts.requests)):
        return
    opening = borders.split(renderer.prompt_ending)[-1]
    end_token = _end_token(renderer, borders)
    if end_token is None:
        return
    latest: dict[int, int] = {}  # By conversation: the index of its last request so far.
    for index, sequel in enumerate(prompts.requests):
        earlier = latest.get(sequel.conversation)
        latest[sequel.conversation] = index
        if earlier is None or not _lacks_its_reply(sent := prompts.requests[earlier]):
            continue
        last_segment = prompts.segments[prompts.segment_of[sent.node]]
        text = _text_after(prompts.parents[sent.node], sequel.node, prompts)
        if last_segment.endswith(opening) and text.startswith(last_segment):
            reply, end, _ = text[len(last_segment) :].partition(end_token)
            if end:
                prompts.requests[earlier] = sent._replace(reply=prompts.replies.number_of(reply + end))


def _lacks_its_reply(sent: SentRequest) -> bool:
    return sent.source.plain is not None and sent.reply is None


def reply_pattern(renderer: Renderer, borders: re.Pattern[str]) -> re.Pattern[str] | None:
    """Return what matches a reply as the template writes it into a later prompt. The group is what the model wrote."""
    for before, after in _around_a_reply(renderer):
        _, question, opening = before.rpartition(QUESTION["content"])
        closing = after.partition(QUESTION["content"])[0]
        if border := borders.search(closing):
            closing = border[0]
        if question and opening.strip() and closing.strip():
            return re.compile(rf"{re.escape(opening.rstrip(' '))}(.*?)(?={re.escape(closing)}|\Z)", re.DOTALL)
    return None


def _end_token(renderer: Renderer, borders: re.Pattern[str]) -> str | None:
    """Return the special token that the template writes right after a reply, if it writes one."""
    for _, after in _around_a_reply(renderer):
        if border := borders.match(after.lstrip()):
            return border[0]
    return None


def _around_a_reply(renderer: Renderer) -> Iterator[tuple[str, str]]:
    """Yield what stands before and after the stock answer, in each stock prompt that has it."""
    for prompt in renderer.prompt_endings(None):
        before, answer, after = prompt.rpartition(ANSWER["content"])
        if answer:
            yield before, after


def _text_after(ancestor: int, node: int, prompts: Prompts) -> str:
    """Return the text of a node's prompt after an earlier node. It is empty if the prompt does not pass through that.

    It stops before any ids that stand for no text.
    """
    segments = []
    while node > ancestor:  # A parent comes before its children.
        segments.append(prompts.segment_of[node])
        node = prompts.parents[node]
    if node != ancestor:
        return ""
    return "".join(itertools.takewhile(bool, (prompts.segments[segment] for segment in reversed(segments))))
