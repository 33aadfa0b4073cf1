"""The files of `cases/chat`. Each figure is from transformers' `apply_chat_template`, with blocks of 16."""

import json
import shutil

import pytest
from chat_shapes import CHAT, prompts_of
from fake_hub import FakeHub
from sentencepiece import SentencePieceProcessor
from support import CASES, cli, read_records
from tokenizers import Tokenizer

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.engines.vllm_preparation import VllmPreparation
from vocabsmith.tokenizer.loading import load_tokenizer, read_template_file
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import read_trace
from vocabsmith.traffic.workload.chat import ChatTokenizer

LOGS = CASES / "logs"
PLAIN = (CHAT / "plain.jinja").read_text()


def replayed(trace, tokenizer="bytes", template=None, **options):
    """The prompt tokens and the fresh ones, and the warnings."""
    template = template and CHAT / template
    result = vocabsmith.replay(CHAT / trace, tokenizer=CHAT / tokenizer, chat_template=template, **options)
    return (result.arms[0].prompt_tokens, result.arms[0].fresh_tokens), result.warnings


@pytest.mark.parametrize(
    ("trace", "tokenizer", "template", "right"),
    [
        ("chat.jsonl", "bytes", None, (262, 166)),
        ("parts.jsonl", "bytes", None, (262, 166)),
        ("chat.jsonl", "spm", None, (138, 90)),
        ("chat.jsonl", "template-json", None, (262, 166)),
        ("chat.jsonl", "bytes", "template-json/chat_template.json", (262, 166)),
        ("chat.jsonl", "bytes", "parts-only.jinja", (262, 166)),
        ("effort.jsonl", "bytes", "effort.jinja", (289, 289)),
        ("documents.jsonl", "bytes", "effort.jinja", (97, 97)),
        ("continue.jsonl", "bytes", None, (70, 70)),
        ("call.jsonl", "bytes", "either-form.jinja", (157, 125)),
        ("call.jsonl", "two-templates", None, (137, 105)),
        ("call.jsonl", "bytes", "old-turn-needs-content.jinja", (137, 105)),
        ("call.jsonl", "bytes", "needs-tools.jinja", (137, 105)),
        ("tool-object.jsonl", "bytes", "calls.jinja", (106, 90)),
    ],
)
def test_a_request_is_counted_as_the_engine_renders_it(trace, tokenizer, template, right):
    figures, warnings = replayed(trace, tokenizer, template)
    assert figures == right
    assert [warning for warning in warnings if "template" in warning] == []


def test_no_fallbacks_leaves_out_the_tools_and_calls_that_the_template_drops():
    first = ["<|turn|>", *"user: High tide?", "<|end|>", "<|turn|>", *"assistant: "]
    second = [*first, "<|end|>", "<|turn|>", *"tool: 06:10", "<|end|>", "<|turn|>", *"assistant: "]
    (as_served, _), _ = replayed("call.jsonl", fallbacks=False)
    (written_out, _), warnings = replayed("call.jsonl")
    assert as_served == len(first) + len(second) < written_out
    assert any("--no-fallbacks" in warning for warning in warnings)


def test_a_rank_file_gets_a_warning_whose_advice_works(tmp_path):
    shutil.copy(CHAT / "ranks/tokenizer.model", tmp_path)
    tokenizer = f"{tmp_path}/tokenizer.model:llama3"
    figures, warnings = replayed("chat.jsonl", tokenizer, "plain.jinja")
    (warning,) = [warning for warning in warnings if "lists no special tokens" in warning]
    assert (figures, "tiktoken.json" in warning) == ((328, 216), True)

    setup = json.loads(warning[warning.index("{") : -1])
    setup["special_tokens"] = {"<|turn|>": 128006, "<|end|>": 128009}
    (tmp_path / "tiktoken.json").write_text(json.dumps(setup))
    figures, warnings = replayed("chat.jsonl", tokenizer, "plain.jinja")
    assert (figures, [warning for warning in warnings if "special tokens" in warning]) == ((262, 166), [])


def test_vllm_strips_the_billing_header():
    control, _ = replayed(LOGS / "control-anthropic.jsonl", template="calls.jinja")
    assert replayed(LOGS / "anthropic-billing-header.jsonl", template="calls.jinja")[0] == control
    (_, fresh), _ = replayed(LOGS / "anthropic-billing-header.jsonl", template="calls.jinja", engine="sglang")
    assert fresh > 3 * control[1]


def test_empty_arguments_are_an_empty_object_and_the_parts_of_a_result_are_joined():
    records = read_records(LOGS / "tool-call-empty-arguments.jsonl") + read_records(LOGS / "tool-result-as-parts.jsonl")
    (_, empty, in_parts), warnings = prompts_of(records, CHAT / "calls.jinja", preparation=VllmPreparation)
    start = "read_sensor;<|turn|>user: Is bed four too dry?<|end|><|turn|>assistant: read_sensor("
    end = ")<|end|><|turn|>tool: moisture=18<|end|><|turn|>assistant: "
    assert (empty, in_parts, warnings) == (start + "{}" + end, start + '{"bed": 4}' + end, [])


def test_a_sentencepiece_prompt_is_cut_at_its_control_tokens():
    trace = read_trace(CHAT / "chat.jsonl", TraceOptions())
    prompts = ChatTokenizer(load_tokenizer(CHAT / "spm"), None, trace).prompts(trace.conversations)
    assert list(prompts.segments)[-3:] == ["[/INST] At six, and four metres.", "</s>", "[INST] And low tide?"]


def test_sentencepiece_itself_counts_a_corpus():
    text = "Struck <s>out</s>  twice [INST]"
    own = SentencePieceProcessor(model_file=str(CHAT / "spm/tokenizer.model")).encode(text)
    assert load_tokenizer(CHAT / "spm").ids([text]) == [own]


def test_a_bare_sentencepiece_model_gets_a_warning(tmp_path):
    shutil.copy(CHAT / "spm/tokenizer.model", tmp_path)
    records = read_records(CHAT / "chat.jsonl")
    _, (warning,) = prompts_of(records, CHAT / "plain.jinja", tokenizer=tmp_path / "tokenizer.model")
    assert "spelled out" in warning


def test_a_second_template_in_the_folder_is_pointed_out_and_a_models_own_tokens_are_variables(tmp_path):
    shutil.copy(CHAT / "bytes/tokenizer.json", tmp_path)
    config = {"chat_template": "{{ boi_token }}{{ eoi_token }}" + PLAIN, "boi_token": "<b>"}
    config["extra_special_tokens"] = {"eoi_token": "<e>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": PLAIN}))
    (first, _), (warning,) = prompts_of(read_records(CHAT / "chat.jsonl"), tokenizer=tmp_path)
    assert first.startswith("<b><e><|turn|>user")
    assert f"--chat-template {tmp_path / 'chat_template.json'}" in warning


def test_a_tool_use_template_needs_no_default_beside_it(tmp_path):
    named = [{"name": "tool_use", "template": (CHAT / "needs-tools.jinja").read_text()}]
    (tmp_path / "t.json").write_text(json.dumps({"chat_template": named}))
    records = read_records(CHAT / "call.jsonl") + read_records(CHAT / "chat.jsonl")
    prompts, (warning,) = prompts_of(records, tmp_path / "t.json")
    assert (prompts[0][:13], prompts[2][:6], 'called "default"' in warning) == ("tide;<|turn|>", "user:\n", True)


def test_a_template_file_is_jinja_or_a_config(tmp_path):
    def read(name, text):
        (tmp_path / name).write_text(text)
        return read_template_file(tmp_path / name)

    named = [{"name": "default", "template": "a"}, {"name": "tool_use", "template": "b"}]
    assert read("config", json.dumps({"chat_template": named})) == named
    prints_json = '{"turns": {{ messages | tojson }} }'
    assert read("t.jinja", prints_json) == prints_json
    with pytest.raises(VocabsmithError, match="no `chat_template`"):
        read("t.json", '{"chat_template": 1}')
    with pytest.raises(VocabsmithError, match="not valid JSON"):
        read("t.json", '{"chat_template": "a"')


@pytest.mark.slow
def test_the_hub_gives_a_models_other_template_files_too(tmp_path):
    files = {"tokenizer.json": (CHAT / "bytes/tokenizer.json").read_bytes()}
    in_json = files | {"chat_template.json": (CHAT / "template-json/chat_template.json").read_bytes()}
    named = files | {"chat_template.jinja": PLAIN.encode()}
    named["additional_chat_templates/tool_use.jinja"] = (CHAT / "needs-tools.jinja").read_bytes()
    with FakeHub({"a/json": {"files": in_json}, "a/named": {"files": named}}, tmp_path / "home") as hub:
        for name, trace, right in (("a/json", "chat.jsonl", 262), ("a/named", "call.jsonl", 137)):
            _, out, _ = cli("replay", CHAT / trace, "-t", name, "--json", env=hub.environment())
            assert json.loads(out)["arms"][0]["prompt_tokens"] == right


def test_a_plain_prompt_gets_the_start_token_as_an_id(tmp_path):
    shutil.copy(CHAT / "spm/tokenizer.model", tmp_path)
    config = json.loads((CHAT / "spm/tokenizer_config.json").read_text())
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config | {"add_bos_token": True}))
    question = [{"role": "user", "content": "Tide?"}]
    records = [
        {"prompt": "High tide"},
        {"prompt": "High tide</s> is at", "add_special_tokens": False},
        {"prompt": "High tide</s> is at six"},
        {"prompt": "<s>High tide"},
        {"messages": question},
        {"messages": question, "add_special_tokens": True},
    ]
    base = load_tokenizer(tmp_path)
    trace = read_trace([{"conversation_id": "c", "max_tokens": 9, **record} for record in records], TraceOptions())
    prompts = ChatTokenizer(base, None, trace).prompts(trace.conversations)
    ids = base.ids(list(prompts.segments))
    found = [[i for number in prompts.segments_up_to(sent.node) for i in ids[number]] for sent in prompts.requests]

    library = Tokenizer.from_str(json.dumps(base.served.spec))
    texts = [record.get("prompt", "<s>[INST] Tide?[/INST]") for record in records]
    added = [True, False, True, False, False, True]
    assert found == [library.encode(text, add_special_tokens=add).ids for text, add in zip(texts, added, strict=True)]
    assert found[-1][:2] == [1, 1]
