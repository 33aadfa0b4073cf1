"""The tree of segments spells every prompt as rendering it alone does, however the prompts follow one another."""

import random

import numpy as np
import pytest
from support import CASES

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.tokenizer.loading import load_tokenizer
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import read_trace
from vocabsmith.traffic.workload.baseline import Baseline
from vocabsmith.traffic.workload.caches import BLOCK_POOL, RADIX_TREE, CacheSettings, PrefixCache
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.encoded import Encoded

BYTES = CASES / "chat/bytes"
ASKS = "{% if add_generation_prompt %}<|turn|>assistant: {% endif %}"
TEMPLATES = {
    "appends": "{% for m in messages %}<|turn|>{{ m.role }}: {{ m.content }}<|end|>{% endfor %}" + ASKS,
    "marks the last": "{% for m in messages %}<|turn|>{{ m.role }}: {{ '!' if loop.revindex == 2 }}{{ m.content }}"
    "<|end|>{% endfor %}" + ASKS,
    "has no special token": "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}",
    "fails now and then": "{{ raise_exception('no') if messages[-1].content.endswith('<') }}"
    "{% for m in messages %}<|turn|>{{ m.role }}: {{ m.content }}{% endfor %}" + ASKS,
}


def request_log(seed):
    """Sessions that go on, go back and edit their past, in words that make and break special tokens."""
    rng = random.Random(seed)
    sessions = {name: [] for name in "abc"}
    for _ in range(90):
        name = rng.choice("abc")
        messages = sessions[name]
        if rng.random() < 0.2:
            del messages[rng.randrange(len(messages) // 2 + 1) * 2 :]
        for role in ("user", "assistant"):
            words = rng.choices(["<|", "end", "|>", "<|end|>", "<|turn|>", "<", "é", "word "], k=rng.randint(1, 4))
            messages.append({"role": role, "content": "".join(words)})
        yield {"session_id": name, "request_id": "r", "messages": messages[:-1], "response": messages[-1]["content"]}


@pytest.mark.parametrize("name", TEMPLATES)
def test_batches_and_changes_give_each_prompt_its_own_text_and_ids(name, tmp_path, monkeypatch):
    monkeypatch.setattr("vocabsmith.traffic.workload.render._BATCH_REQUESTS", 11)
    monkeypatch.setattr("vocabsmith.common.spool._BYTES_IN_MEMORY", 100)
    (tmp_path / "t.jinja").write_text(TEMPLATES[name])
    base = load_tokenizer(BYTES)
    trace = read_trace(list(request_log(len(name))), TraceOptions(skip_bad=True))
    chat = ChatTokenizer(base, tmp_path / "t.jinja", trace)
    prompts = chat.prompts(trace.conversations)
    encoded = Encoded.of(prompts, base)
    assert (len(prompts.requests) < 90) == (name == "fails now and then")
    for request in prompts.requests:
        segments = prompts.segments_up_to(request.node)
        text = chat.renderer.render(request.source)
        assert "".join(prompts.segments[segment] for segment in segments) == text
        assert [np.concatenate([encoded.ids[segment] for segment in segments]).tolist()] == base.ids([text])

    pruned, direct = Baseline(base, encoded).tree(keep_outputs=False), encoded.tree()
    for rule in (BLOCK_POOL, RADIX_TREE):
        cache = PrefixCache(rule, CacheSettings("any", block_size=4, capacity=max(direct.depths) + 40))
        assert cache.cached_tokens(pruned).tolist() == cache.cached_tokens(direct).tolist()


@pytest.mark.parametrize(
    "opening",
    [ASKS, "<|turn|>assistant: ", ASKS.replace("assistant: ", "assistant: <think>")],
    ids=["when asked", "always", "with a tag that no reply repeats"],
)
def test_a_reply_is_what_the_model_wrote_however_the_template_opens_its_turn(opening, tmp_path):
    (tmp_path / "t.jinja").write_text(TEMPLATES["appends"].removesuffix(ASKS) + opening)
    messages = [{"role": "user", "content": "Depth?"}, {"role": "assistant", "content": "<table>2 m"}]
    trace = read_trace([{"messages": messages}], TraceOptions())
    prompts = ChatTokenizer(load_tokenizer(BYTES), tmp_path / "t.jinja", trace).prompts(trace.conversations)
    assert list(prompts.replies) == ["<table>2 m<|end|>"]


def test_token_ids_count_as_their_text_does_and_a_patch_respells_them(chat, patch):
    base = load_tokenizer(chat)
    (literal, *_) = (
        token.content
        for token in load_tokenizer(patch).backend.get_added_tokens_decoder().values()
        if not token.special
    )
    texts = [f"<|im_start|>user\n{literal}{turn}<|im_end|>\n" * turn for turn in (1, 2, 2, 5)]
    as_text, as_ids = (
        vocabsmith.replay([{"prompt": prompt} for prompt in prompts], tokenizer=chat, patches=patch, report=False)
        for prompts in (texts, base.ids(texts))
    )
    assert as_ids.arms == as_text.arms
    assert as_ids.arms[1].prompt_tokens < as_ids.arms[0].prompt_tokens


def test_ids_that_no_text_encodes_to_are_counted_as_they_are(chat):
    spelled_out = [token_id for (token_id,) in load_tokenizer(chat).ids(list("the test" * 5))]
    result = vocabsmith.replay([{"prompt": spelled_out}] * 2, tokenizer=chat, report=False)
    assert (result.arms[0].prompt_tokens, result.arms[0].cached_tokens) == (80, 32)
    assert any("no text encodes to" in warning for warning in result.warnings)


def test_an_id_of_another_tokenizer_is_refused():
    with pytest.raises(VocabsmithError, match="item 1: has the token id 50,000"):
        vocabsmith.replay([{"prompt": [5, 50_000]}], tokenizer=BYTES, report=False)
