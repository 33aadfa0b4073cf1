"""A conversation as *turns*: each a whole prompt in both spellings, and its logged reply in old ids."""

import itertools
from dataclasses import dataclass, replace

from vocabsmith.model.gating.measures.measurement import GateTexts
from vocabsmith.model.gating.measures.reply.quotes import Quotes, find_quotes
from vocabsmith.model.passages import RenderedRequest, has_reply
from vocabsmith.model.windows import Aligned
from vocabsmith.tokenizer.patch_record import Patch
from vocabsmith.traffic.logs.model import Request

_PROMPT_ENDING = 32  # A reply is tokenized after so many characters of its prompt.


@dataclass(frozen=True, kw_only=True)
class ReplyTurn:
    """One reply that both models score."""

    request: Request
    base_prompt: list[int]
    patched_prompt: list[int]
    reply: list[int]  # As much of it as the context holds.
    quotes: Quotes
    is_moved: bool = False  # The reply is a later one than the prompt's own.

    def prompt(self, *, adapted: bool) -> list[int]:
        return self.patched_prompt if adapted else self.base_prompt

    @property
    def prompt_tokens(self) -> int:
        """The length of the prompt in the longer of its spellings."""
        return max(len(self.base_prompt), len(self.patched_prompt))


@dataclass(frozen=True, kw_only=True)
class Dialogue:
    """The turns of one conversation that start within the context."""

    passage: int  # Its number in the set.
    turns: list[ReplyTurn]
    beyond_context: int  # How many more it has.
    unknown: int  # Its logged replies that the chat template does not print.


def read_dialogue(texts: GateTexts, number: int, context: int) -> Dialogue:
    """Return a passage's turns.

    An agent's last reply is the one that hands in its work, and is the likeliest to lie beyond the context. If it does,
    it is tried after the latest prompt that leaves it room, to see whether the model can still quote what it quotes.
    """
    passage = texts.passages.items[number]
    exchanges = list(texts.passages.exchanges(passage))
    turns = []
    beyond: list[RenderedRequest] = []
    for exchange in exchanges:
        # What is longer than a prompt that does not fit is not worth tokenizing.
        is_too_long = any(len(exchange.prompt) >= len(other.prompt) for other in beyond)
        turn = None if is_too_long else _turn(exchange, texts, context)
        if turn is None:
            beyond.append(exchange)
        elif turn.reply:
            turns.append((exchange, turn))

    moved = []
    if beyond and beyond[-1] is exchanges[-1]:
        closing = exchanges[-1]
        room = len(_reply_ids(closing, texts.patch))
        hosts = [exchange for exchange, turn in turns if turn.prompt_tokens + room <= context]
        if hosts and room and (turn := _turn(closing._replace(prompt=hosts[-1].prompt), texts, context)):
            moved.append(replace(turn, is_moved=True))

    requests = passage.conversation.requests if passage.conversation else []
    return Dialogue(
        passage=number,
        # In this order each prompt goes on from the one before it.
        turns=sorted([*moved, *(turn for _, turn in turns)], key=lambda turn: turn.prompt_tokens),
        beyond_context=len(beyond),
        unknown=max(sum(map(has_reply, requests)) - len(exchanges), 0),
    )


def _turn(exchange: RenderedRequest, texts: GateTexts, context: int) -> ReplyTurn | None:
    """Return an exchange as a turn, or None if its prompt fills the context."""
    prompt = Aligned.of(exchange.prompt, texts.patch)
    # A chat template writes its own BOS token.
    opening = texts.bos_prefix if exchange.request.plain is not None or not exchange.prompt else []
    room = context - len(opening) - max(len(prompt.base_ids), len(prompt.patched_ids))
    if room < 1:
        return None
    reply = _reply_ids(exchange, texts.patch)[:room]
    return ReplyTurn(
        request=exchange.request,
        base_prompt=opening + prompt.base_ids.tolist(),
        patched_prompt=opening + prompt.patched_ids.tolist(),
        reply=reply,
        quotes=find_quotes(prompt, reply, texts.literal_ids),
    )


def _reply_ids(exchange: RenderedRequest, patch: Patch) -> list[int]:
    """Return a reply in old ids, up to the first that the patch has replaced.

    It is tokenized after the end of its prompt, since a SentencePiece-style tokenizer would put a space in front.
    """
    ending = exchange.prompt[-_PROMPT_ENDING:]
    before, together, alone = patch.base.ids([ending, ending + exchange.reply, exchange.reply])
    ids = together[len(before) :] if together[: len(before)] == before else alone
    return list(itertools.takewhile(lambda token_id: token_id not in patch.pieces, ids))
