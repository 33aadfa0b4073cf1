"""`mine` on logs without replies: of request bodies, of plain prompts, and of token ids."""

import pytest
from support import AGENT, read_records

import vocabsmith
from vocabsmith.tokenizer.loading import load_tokenizer

pytestmark = pytest.mark.slow

CONVERSATIONS = [{"messages": record["messages"]} for record in read_records(AGENT)[:10]]
HISTORIES = [
    conversation["messages"][:length]
    for conversation in CONVERSATIONS
    for length, message in enumerate(conversation["messages"])
    if message["role"] == "assistant"
]


def as_text(messages):
    turns = [f"<|im_start|>{message['role']}\n{message['content']}<|im_end|>\n" for message in messages]
    return "".join(turns) + "<|im_start|>assistant\n"


def log_of(form, tokenizer):
    if form == "bodies":
        return [{"messages": messages, "max_tokens": 9} for messages in HISTORIES]
    texts = list(map(as_text, HISTORIES))
    return [{"prompt": prompt} for prompt in (texts if form == "text" else load_tokenizer(tokenizer).ids(texts))]


@pytest.mark.parametrize("form", ["bodies", "text", "ids"])
def test_a_log_without_replies_gives_the_saving_of_the_whole_conversations(form, chat):
    replies = [message["content"] for history in HISTORIES for message in history if message["role"] == "assistant"]
    first_words = sorted({reply[:8] for reply in replies})  # These make each reply miss.
    for options in ({"budget": 8}, {"literals": first_words}):
        whole, logged = (
            vocabsmith.mine(log, tokenizer=chat, cache_outputs=True, **options)
            for log in (CONVERSATIONS, log_of(form, chat))
        )
        assert [arm.fresh_tokens for arm in logged.arms] == [arm.fresh_tokens for arm in whole.arms]
    assert logged.arms[1].fresh_saving.share < 0


@pytest.mark.parametrize("form", ["bodies", "text", "ids"])
def test_no_literal_crosses_the_end_of_a_prompt(form, chat):
    result = vocabsmith.mine(log_of(form, chat), tokenizer=chat, literals=["\nzq xj", "zq xj"])
    assert [entry.literal for entry in result.literals] == ["zq xj"]
    assert result.refused == {"could cross the end of the generation prompt": 1}


def test_prompts_that_go_on_from_unknown_replies_get_a_warning(chat):
    def warns(turns):
        records = [{"prompt": f"{number}" + " Q: Why? A: So." * turn} for number in range(5) for turn in turns]
        result = vocabsmith.mine(records, tokenizer=chat, budget=1, cache_outputs=True)
        return any("what the model wrote is not known" in warning for warning in result.warnings)

    assert warns([1, 2]) and not warns([1]) and not warns([1, 1])
