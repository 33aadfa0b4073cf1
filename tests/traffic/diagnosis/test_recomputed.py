"""Each fault is planted in made-up traffic, and our figure is held to a replay of the traffic as its owner mends it."""

import json
import random
import re
from pathlib import Path

import pytest
from planted import (
    APPENDS,
    DROPS_REASONING,
    FAULTS,
    KEEPS_SYSTEM,
    MOVES_SYSTEM,
    STAMPS,
    Log,
    Planted,
    any_order,
    as_text,
    chats,
    fixed_text,
    fresh,
    logged,
    message,
    replay,
    stamped,
    tools,
    whole,
    window,
    with_tools,
    words,
)
from support import hub_model, read_records, shared

import vocabsmith

slow = pytest.mark.slow
QUICK = (
    "instructions after the task",
    "a time in each request",
    "tools in each conversation",
    "the system message moves",
    "a sliding window",
    "a small cache",
    "round-robin",
)


def kinds(result):
    return [cause.kind for cause in result.recomputed]


def check(planted, folder, **options):
    options |= {"prices": (2, 0.2, 8), **planted.options}
    faulty = replay(planted.faulty, folder, **options)
    mended = replay(planted.mended, folder, **(options | planted.mended_options))
    assert kinds(faulty) == [planted.kind]
    assert kinds(mended) == []
    (cause,) = faulty.recomputed
    assert cause.tokens == pytest.approx(fresh(faulty) - fresh(mended), rel=0.05)
    for before, after in zip(faulty.bills, mended.bills, strict=True):
        assert before.recomputed_shares == pytest.approx([1 - after.total / before.total], abs=0.02)
    assert cause.share == pytest.approx(cause.tokens / fresh(faulty))
    assert "log.jsonl, line" in cause.example and len(cause.example) < 300 + 2 * len(str(folder))
    assert cause.remedy and cause.after == ()
    return cause


@pytest.mark.parametrize("name", [pytest.param(name, marks=() if name in QUICK else slow) for name in FAULTS])
def test_a_planted_fault_is_found_with_what_mending_it_saves(name, tmp_path):
    check(FAULTS[name](), tmp_path, cache_outputs=name not in QUICK)


@slow
@pytest.mark.parametrize("name", [*QUICK, "reasoning is dropped"])
def test_the_second_figure_is_that_of_a_cache_that_keeps_replies(name, tmp_path):
    ordinary = check(FAULTS[name](), tmp_path, block_size=64, cache_outputs=True)
    named = check(FAULTS[name](), tmp_path, block_size=64)
    assert named.tokens_with_cached_outputs == ordinary.tokens == ordinary.tokens_with_cached_outputs
    assert named.share_with_cached_outputs == ordinary.share


@slow
@pytest.mark.parametrize("name", [*QUICK[:5], "the tools move", "the generation prompt is not repeated"])
@pytest.mark.parametrize("spelled", [("<|im_start|>", "<|im_end|>\n"), ("### ", "\n---\n")])
def test_with_merges_and_with_no_special_tokens(name, spelled, chat, tmp_path):
    check(FAULTS[name](), tmp_path, tokenizer=chat, spelled=spelled, engine="sglang", cache_outputs=True)


def test_a_single_slot_evicts_a_conversation_that_waits(tmp_path):
    log = Log(logged(chats(3)))
    result = replay(log, tmp_path, engine="llama.cpp")
    (cause,) = result.recomputed
    assert (cause.kind, cause.tokens) == ("eviction", fresh(result) - fresh(replay(log, tmp_path, engine="sglang")))
    assert "slot" in cause.remedy


@slow
def test_a_fault_behind_a_single_slot(tmp_path):
    check(FAULTS["instructions after the task"](), tmp_path, engine="llama.cpp")


@slow
@pytest.mark.parametrize("name", QUICK[:5])
def test_a_second_pass_recomputes_nothing(name, tmp_path):
    assert kinds(replay(FAULTS[name]().faulty, tmp_path, warm=True, block_size=64)) == []


@slow
def test_tenants_and_models_still_share_nothing_once_mended(tmp_path):
    for field in ("cache_salt", "model"):
        planted = FAULTS["instructions after the task"]()
        for log in (planted.faulty, planted.mended):
            for number, record in enumerate(log.records):
                record[field] = f"name-{number % 3}"
        check(planted, tmp_path)


@slow
def test_a_log_that_is_larger_than_the_sample(tmp_path):
    conversations = chats(150, 3)
    faulty, mended = (
        replay(Log(logged(conversations, stamped("iso", each=each))), tmp_path) for each in ("request", "never")
    )
    assert [(cause.kind, cause.tokens) for cause in faulty.recomputed] == [
        ("timestamp_or_id", fresh(faulty) - fresh(mended))
    ]


def edits(*each):
    return lambda *arguments: [edit(*arguments) for edit in each]


def instructions(*, first):
    def edit(record, number, turn):
        task = record["messages"][1]
        task["content"] = "\n".join([task["content"], words("how", 700)][:: -1 if first else 1])

    return edit


TIME, FIXED_TIME = stamped("iso"), stamped("iso", each="never")
ANY_ORDER, ONE_ORDER = with_tools(any_order), with_tools(lambda each, number, turn: each)
SMALL = {"capacity": 7000}
# The kinds, and then an edit, a template and options for the faulty traffic and for the mended.
PAIRS = [
    ("timestamp_or_id tool_order", (edits(TIME, ANY_ORDER), APPENDS, {}), (edits(FIXED_TIME, ONE_ORDER), APPENDS, {})),
    ("timestamp_or_id template", (TIME, DROPS_REASONING, {}), (FIXED_TIME, APPENDS, {})),
    ("timestamp_or_id template", (TIME, MOVES_SYSTEM, {}), (FIXED_TIME, KEEPS_SYSTEM, {})),
    ("timestamp_or_id edited_history", (edits(window, TIME), APPENDS, {}), (FIXED_TIME, APPENDS, {})),
    ("timestamp_or_id eviction", (TIME, APPENDS, SMALL), (FIXED_TIME, APPENDS, {})),
    ("tool_order template", (ANY_ORDER, DROPS_REASONING, {}), (ONE_ORDER, APPENDS, {})),
    ("edited_history template", (window, DROPS_REASONING, {}), (None, APPENDS, {})),
    (
        "timestamp_or_id fixed_text",
        (edits(TIME, instructions(first=False)), APPENDS, {}),
        (edits(FIXED_TIME, instructions(first=True)), APPENDS, {}),
    ),
    ("fixed_text template", (instructions(first=False), DROPS_REASONING, {}), (instructions(first=True), APPENDS, {})),
    (
        "routing eviction",
        (None, APPENDS, {"replicas": 2, "routing": "round-robin", **SMALL}),
        (None, APPENDS, {"replicas": 2}),
    ),
]


@pytest.mark.parametrize(
    ("expected", "faulty", "mended"),
    [pytest.param(*pair, id=pair[0], marks=slow if number else ()) for number, pair in enumerate(PAIRS)],
)
def test_two_faults_are_both_found_and_their_figures_add_up(expected, faulty, mended, tmp_path):
    before, after = (
        replay(Log(logged(chats(5, 6, think=60), edit), template), tmp_path, cache_outputs=True, **options)
        for edit, template, options in (faulty, mended)
    )
    assert sorted(kinds(before)) == sorted(expected.split())
    figures = [cause.tokens for cause in before.recomputed]
    assert figures == sorted(figures, reverse=True)
    assert sum(figures) == pytest.approx(fresh(before) - fresh(after), rel=0.02)


@slow
def test_a_figure_names_the_remedy_that_it_needs_first(tmp_path):
    def result(*each):
        return replay(Log(logged(chats(), edits(*each))), tmp_path)

    faulty = result(TIME, ANY_ORDER)
    causes = {cause.kind: cause for cause in faulty.recomputed}
    assert (causes["tool_order"].after, causes["timestamp_or_id"].after) == ((), ("tool_order",))
    assert causes["tool_order"].tokens == pytest.approx(fresh(faulty) - fresh(result(TIME, ONE_ORDER)), rel=0.01)


def with_first_question(question, count=24):
    conversations = chats(count, 2)
    for number, messages in enumerate(conversations):
        messages[1]["content"] = question(number, messages[1]["content"])
    return whole(conversations)


def retrieved_documents(number, question):
    return "\n\n".join([question, *(words(("page", page), 600) for page in random.Random(number).sample(range(8), 4))])


def repeated_tool_output():
    conversations = chats(12, 3)
    for messages in conversations:
        messages[3]["content"] += words("listing", 1500)
    return whole(conversations)


def stamps_that_stay():
    def edit(record, number, turn):
        for earlier, each in enumerate(record["messages"][1::2]):
            each["content"] += f" Sent at 10:{number:02}:{earlier:02}."

    return logged(chats(), edit)


def retries_and_branches():
    records = []
    for record in logged(chats(4)):
        *past, _, reply = record["messages"]
        other_question = [*past, message("user", words(record["request_id"], 150)), reply]
        other_reply = [*record["messages"][:-1], message("assistant", words((record["request_id"], 2), 300))]
        records += [{**record, "messages": messages} for messages in (other_reply, record["messages"], other_question)]
    return records


def side_calls():
    records = []
    for record in logged(chats(4)):
        ask = [message("system", "Name this chat."), record["messages"][-2], message("assistant", "A chat.")]
        records += [record, {**record, "messages": ask}]
    return records


def own_tools():
    return [{"messages": messages, "tools": tools()[number % 3 :: 2]} for number, messages in enumerate(chats(9))]


CLEAN = {
    "conversations": lambda: whole(chats(), tools=tools()),
    "plain text": lambda: as_text(logged(chats())),
    "retrieved documents": lambda: with_first_question(retrieved_documents),
    "sums": lambda: with_first_question(lambda number, _: f"What is {number} plus {number * 7}?"),
    "a time at the very end": lambda: with_first_question(lambda number, _: f"Hello. It is 10:{number:02}:00."),
    "repeated tool output": repeated_tool_output,
    "stamps that stay": stamps_that_stay,
    "retries and branches": retries_and_branches,
    "side calls": side_calls,
    "other tools in one order": own_tools,
    "one short request": lambda: whole([[message("user", ""), message("assistant", "")]]),
    "ids that are no text": lambda: [{"prompt": [200, 200 + number, 256, *range(65, 120)] * 9} for number in range(9)],
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=slow if number else ()) for number, name in enumerate(CLEAN)]
)
def test_clean_traffic_has_no_finding(name, tmp_path):
    assert replay(Log(CLEAN[name]()), tmp_path, replicas=2, capacity=10**7).recomputed == ()


@slow
def test_a_template_that_always_opens_the_models_turn_rewrites_nothing(tmp_path):
    template = APPENDS.replace("if add_generation_prompt", "if true")  # As Llama 3's first one does.
    assert kinds(replay(Log(whole(chats()), template), tmp_path, spelled=("### ", "\n---\n"))) == []


@slow
def test_a_generation_prompt_that_no_reply_repeats(tmp_path):
    faulty = Log(whole(chats()), APPENDS.replace("assistant: {% endif", "assistant: <think>{% endif"))
    mended = Log(whole(chats()), APPENDS)  # As DeepSeek R1's template, and the same without its "<think>".
    before, after = (replay(log, tmp_path, cache_outputs=True) for log in (faulty, mended))
    assert before.decoding == after.decoding
    assert [(cause.kind, cause.tokens) for cause in before.recomputed] == [
        ("template", pytest.approx(fresh(before) - fresh(after), rel=0.05))
    ]


@slow
def test_a_cause_of_under_one_percent_is_left_out(tmp_path):
    planted = fixed_text("{S}|{x}\n{B}", "{S}|{B}\n{x}", count=4)
    assert kinds(replay(planted.faulty, tmp_path)) == ["fixed_text"]
    long = whole([[message("user", words("long", 150_000)), message("assistant", "Done.")]])
    assert kinds(replay(Log(planted.faulty.records + long), tmp_path)) == []


@slow
@pytest.mark.parametrize("question", ["Factor {}.", "Find order 77001{}.", "It weighs {}.0625 kg.", "I paid {}."])
def test_a_number_that_is_asked_about_is_no_id(question, tmp_path):
    def log(layout):
        fields = {"asked": question, "how": words("how", 700)}
        return Log(with_first_question(lambda number, _: layout.format(**fields).format(1000 + 37 * number)))

    check(Planted("fixed_text", log("{asked}\n{how}"), log("{how}\n{asked}")), tmp_path, engine="sglang")


@slow
def test_the_labels_of_what_varies_are_not_moved(tmp_path):
    planted = fixed_text(
        "{S}|{x} (end of text)\n{B}\nThe question: {y}", "{S}|{B}\n{x} (end of text)\nThe question: {y}"
    )
    cause = check(planted, tmp_path, engine="sglang")
    assert cause.example.startswith(f"“…{words('B', 400)[:20]}")


@slow
def test_the_remedy_says_what_it_costs_to_keep_a_time_that_the_model_needs(tmp_path):
    def kept(record, number, turn):
        for earlier, each in enumerate(record["messages"][1::2]):
            each["content"] += "\n" + STAMPS["iso"](number, earlier)

    faulty, mended = (replay(Log(logged(chats(), edit)), tmp_path, cache_outputs=True) for edit in (TIME, kept))
    (cause,) = faulty.recomputed
    cost = int(re.search(r"about ([\d,]+) tokens less", cause.remedy)[1].replace(",", ""))
    assert cause.tokens - cost == pytest.approx(fresh(faulty) - fresh(mended), rel=0.01)


@slow
def test_a_history_that_is_never_cut_can_add_to_the_bill(tmp_path):
    options = {"cache_outputs": True, "prices": (2, 0.5, 8)}
    faulty, mended = (replay(Log(logged(chats(2, 40), edit)), tmp_path, **options) for edit in (window, None))
    (cause,), (bill,) = faulty.recomputed, faulty.bills
    assert cause.tokens > 0 > bill.recomputed_shares[0] == pytest.approx(1 - mended.bills[0].total / bill.total)
    assert cause.added_prompt_tokens == mended.arms[0].prompt_tokens - faulty.arms[0].prompt_tokens


@slow
def test_no_remedy_outgrows_the_context(tmp_path):
    def window_from_the_tenth_turn(record, number, turn):
        if turn >= 9:
            window(record, number, turn)

    # Nine turns and their replies take about 5,200 tokens, and ten about 5,650.
    faulty, mended = (
        replay(Log(logged(chats(2, 20), edit)), tmp_path, context=5400) for edit in (window, window_from_the_tenth_turn)
    )
    (cause,) = faulty.recomputed
    assert cause.tokens == fresh(faulty) - fresh(mended) and cause.longest_prompt < 5400


@slow
def test_a_context_that_the_log_has_outgrown_hides_no_cause(tmp_path):
    faulty = Log(logged(chats(2, 20), window))
    assert replay(faulty, tmp_path, context=100).recomputed == replay(faulty, tmp_path).recomputed != ()


@slow
def test_a_trace_of_hashes_shows_eviction():
    trace = shared("traces/mooncake-conversation.jsonl.xz")
    small, unlimited = vocabsmith.replay(trace, capacity=500_000), vocabsmith.replay(trace)
    assert [(cause.kind, cause.tokens) for cause in small.recomputed] == [("eviction", fresh(small) - fresh(unlimited))]
    assert unlimited.recomputed == ()


@slow
def test_the_coding_agents_instructions_belong_before_the_task():
    records = read_records(shared("traces/mini-swe-agent-swebench.jsonl.xz"))[-50:]
    options = {"tokenizer": hub_model("HuggingFaceTB/SmolLM2-135M-Instruct"), "cache_outputs": True}
    faulty = vocabsmith.replay(records, **options)
    for record in records:
        task, tag, instructions = record["messages"][1]["content"].rpartition("<instructions>")
        record["messages"][1]["content"] = f"{tag}{instructions}\n\n{task.strip()}"
    mended = vocabsmith.replay(records, **options)
    (cause,) = faulty.recomputed
    assert 1 - fresh(mended) / fresh(faulty) == pytest.approx(0.079, abs=0.001)
    assert (cause.kind, cause.tokens) == ("fixed_text", pytest.approx(fresh(faulty) - fresh(mended), rel=0.02))
    assert "<instructions>" in cause.example
    assert mended.recomputed == ()


@slow
@pytest.mark.parametrize("name", ["qwen3", "qwen3_5_think"])
def test_a_real_template_against_its_makers_twin_that_keeps_reasoning(name):
    folder = Path(pytest.importorskip("trl").__file__).parent / "chat_templates"
    records = read_records(shared("traces/tau-bench-airline.jsonl.xz"))[:8]
    for record in records:
        for index, each in enumerate(record["messages"]):
            if each["role"] == "assistant":
                each["reasoning_content"] = words(json.dumps([record["id"], index]), 200)
    options = {"tokenizer": hub_model("HuggingFaceTB/SmolLM2-135M-Instruct"), "cache_outputs": True}
    faulty, mended = (
        vocabsmith.replay(records, chat_template=folder / f"{stem}.jinja", **options)
        for stem in (name, f"{name}_training")
    )
    (cause,) = faulty.recomputed
    assert (cause.kind, cause.tokens) == ("template", pytest.approx(fresh(faulty) - fresh(mended), rel=0.01))
    assert "<think>" in cause.example
    assert mended.recomputed == ()
