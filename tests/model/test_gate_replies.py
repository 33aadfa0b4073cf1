"""The parts of `reply`, each against a plain twin or a known answer."""

import math
import random

import pytest
import torch
import transformers
from copier import suppress
from support import AGENT, load, read_records
from tiny import FAMILIES, SHAPE, altered, network

import vocabsmith
from vocabsmith.model.gating.measures.reply.generations import generation_findings
from vocabsmith.model.gating.measures.reply.reader import CachedReader
from vocabsmith.model.gating.measures.reply.tool_calls import calls_validly
from vocabsmith.model.gating.reply_format import is_in_format
from vocabsmith.model.gating.result import Generation

ARCHITECTURES = {
    "full attention": FAMILIES["llama"],
    "a sliding window": ("Gemma2Config", {**FAMILIES["gemma2"][1], "sliding_window": 6}),
    "a convolution": ("Lfm2Config", {**SHAPE, "num_key_value_heads": 2, "layer_types": ["conv", "full_attention"]}),
    "no attention": ("MambaConfig", {"hidden_size": 16, "num_hidden_layers": 1}),
}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_cache_that_branches_gives_what_whole_passes_give(architecture, monkeypatch):
    monkeypatch.setattr("vocabsmith.model.gating.measures.reply.reader._TOKENS_A_PASS", 7)
    name, shape = ARCHITECTURES[architecture]
    torch.manual_seed(0)
    config = getattr(transformers, name)(vocab_size=40, initializer_range=0.3, **shape)
    model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    reader = CachedReader(model)
    chance = random.Random(0)
    history = []
    for dropped in (0, 0, 3, 12):
        prompt = history[: len(history) - dropped] + chance.choices(range(40), k=5)
        reply = chance.choices(range(40), k=9)
        written = []
        for _ in range(3):
            written.append(int(model(torch.tensor([prompt + written])).logits[0, -1].argmax()))
        assert reader.write(prompt, most_tokens=3, end_ids=()) == written
        logits = model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
        nats = torch.nn.functional.cross_entropy(logits, torch.tensor(reply), reduction="none")
        assert reader.score(prompt, reply, ()).bits == pytest.approx(nats.numpy() / math.log(2), abs=1e-3)
        history = prompt + reply


def test_what_two_prompts_share_is_read_once(model):
    loaded = network(model)
    reader = CachedReader(loaded)
    read = []
    loaded.get_input_embeddings().register_forward_hook(lambda _, inputs, __: read.extend(inputs[0][0].tolist()))
    reader.score([1, 2, 3], [4, 5, 6], ())
    reader.score([1, 2, 3, 4, 9, 10], [11, 12], ())
    assert read == [1, 2, 3, 4, 5, 9, 10, 11]


@pytest.mark.parametrize("ending", ["", "<think>\n"])
def test_replies_cost_what_a_plain_loop_says(tmp_path, model, adapted, ending):
    template = tmp_path / "template.jinja"
    template.write_text(
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n" + ending + "{% endif %}"
    )
    record = read_records(AGENT)[-1]
    result = vocabsmith.gate(model, adapted, on=[record], windows=1, generations=0, chat_template=template)
    check = result.checks[-1]
    old = load(model)
    for folder, measured in ((model, check.base_bits_per_byte), (adapted, check.adapted_bits_per_byte)):
        loaded, tokenizer = network(folder), load(folder)
        history, nats, size = "", 0, 0
        for message in record["messages"]:
            history += f"<|im_start|>{message['role']}\n"
            text = f"{message['content']}<|im_end|>"
            if message["role"] == "assistant":
                reply = old.encode(text).ids
                ids = torch.tensor([tokenizer.encode(history + ending).ids + reply])
                logits = loaded(ids).logits[0, -len(reply) - 1 : -1, :500]
                nats += torch.nn.functional.cross_entropy(logits, torch.tensor(reply), reduction="sum").item()
                size += len(text.encode())
            history += text
        assert (check.measure, check.bytes) == ("reply", size)
        assert measured == pytest.approx(nats / math.log(2) / size, rel=1e-4)


def test_the_base_is_not_run_where_it_must_give_the_same(tmp_path, model, adapted, monkeypatch):
    rows_run = []
    score = CachedReader.score

    def recording(reader, *arguments):
        rows_run.append(reader._network.config.vocab_size)
        return score(reader, *arguments)

    monkeypatch.setattr(CachedReader, "score", recording)
    template = tmp_path / "template.jinja"
    template.write_text("{% for m in messages %}{{ m.content }};{% endfor %}")
    messages = [{"role": "user", "content": "kari"}, {"role": "assistant", "content": "toka"}]
    options = {"on": [{"messages": messages}], "windows": 1, "generations": 0, "chat_template": template}
    spared = vocabsmith.gate(model, adapted, **options).checks[-1]
    assert rows_run == [512]
    other = altered(adapted, tmp_path / "other", lambda tensors: tensors["model.norm.weight"].mul_(2))
    run = vocabsmith.gate(model, other, **options).checks[-1]
    assert rows_run == [512, 512, 500] and run.change != spared.change == 0
    assert run.base_bits_per_byte == pytest.approx(spared.base_bits_per_byte, rel=1e-5)


def test_whole_scores_only_old_ids_of_a_model_that_never_writes_a_new_one(tmp_path, model, adapted):
    text = read_records(AGENT)[-1]["messages"][3]["content"]
    reader = suppress(altered(adapted, tmp_path / "reader"), range(500, 512))
    check = vocabsmith.gate(model, reader, on=[text], window=1024).checks[0]
    old, new = load(model), load(adapted)
    encodings = [tokenizer.encode(text) for tokenizer in (old, new)]
    shared = set.intersection(*(set(zip(one.ids, one.offsets, strict=True)) for one in encodings))
    assert check.bytes == sum(stop - start for _, (start, stop) in shared) < len(text)
    measured = (check.base_bits_per_byte, check.adapted_bits_per_byte)
    for folder, encoding, bits_per_byte in zip((model, adapted), encodings, measured, strict=True):
        logits = network(folder)(torch.tensor([old.encode("\n").ids + encoding.ids])).logits[0, :-1]
        nats = torch.nn.functional.cross_entropy(logits, torch.tensor(encoding.ids), reduction="none")
        counted = [token in shared for token in zip(encoding.ids, encoding.offsets, strict=True)]
        assert bits_per_byte == pytest.approx(nats[counted].sum().item() / math.log(2) / check.bytes, rel=1e-4)
    assert "scored by neither" in check.note


SCHEMA = {"properties": {"id": {"type": "integer"}, "seat": {"enum": ["aisle"]}}, "required": ["id"]}
TOOLS = [{"type": "function", "function": {"name": "book", "parameters": SCHEMA}}]


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ('<tool_call>\n{"name": "book", "arguments": {"id": 1, "seat": "aisle"}}\n</tool_call>', True),
        ('{"name": "book", "parameters": {"id": 1}}', True),
        ('[TOOL_CALLS] [{"name": "book", "arguments": "{\\"id\\": 1}"}]', True),
        ("<function=book>\n<parameter=id>\n1\n</parameter>\n</function>", True),
        ("I will book it.", False),
        ('{"name": "book", "arguments": {"id": 1}', False),
        ('{"name": "cook", "arguments": {"id": 1}}', False),
        ('{"name": ["book"], "arguments": {"id": 1}}', False),
        ('{"name": "book", "arguments": {}}', False),
        ('{"name": "book", "arguments": {"id": "1"}}', False),
        ('{"name": "book", "arguments": {"id": true}}', False),
        ('{"name": "book", "arguments": {"id": 1, "seat": "roof"}}', False),
        ('{"name": "book", "arguments": {"id": 1}} {"name": "book", "arguments": {"id": 1, "pet": 2}}', False),
        ("<function=book>\n<parameter=id>\n1", False),
    ],
)
def test_a_call_is_valid_if_it_fits_its_tool(text, is_valid):
    assert calls_validly(text, TOOLS) == is_valid


@pytest.mark.parametrize(
    ("lost", "gained", "verdicts"), [(0, 0, []), (2, 2, []), (4, 0, ["inconclusive"]), (5, 0, ["fail"])]
)
def test_fewer_valid_calls_fail_only_beyond_chance(lost, gained, verdicts):
    rest = {"place": "", "texts": ("a", "b"), "cut_short": (False, False), "in_format": None, "tokens": 1, "new_ids": 0}
    pairs = [(True, True)] * 3 + [(True, False)] * lost + [(False, True)] * gained
    generations = [Generation(calls_validly=pair, **rest) for pair in pairs]
    assert [finding.verdict for finding in generation_findings(generations, 0.05)] == verdicts


@pytest.mark.parametrize("pattern", ["", "(", "a{99999999999999999999}", "(" * 2000 + ")" * 2000], ids=len)
def test_a_bad_format_is_refused_at_once(pattern):
    with pytest.raises(vocabsmith.VocabsmithError, match=r"reply.format"):
        vocabsmith.gate("a", "b", on="c", reply_format=pattern)


def test_a_format_that_backtracks_without_end_is_stopped(monkeypatch):
    monkeypatch.setattr("vocabsmith.model.gating.reply_format._MOST_SECONDS", 0.05)
    with pytest.raises(vocabsmith.VocabsmithError, match="seconds on one reply"):
        is_in_format("a" * 200 + "!", "^(a|aa)+$")
