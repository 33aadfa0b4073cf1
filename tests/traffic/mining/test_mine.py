import json
import random
from collections import Counter

import pytest
from browser import open_page
from support import (
    AGENT,
    ROOT,
    SPARE_NOTHING,
    chat_tokenizer,
    cli,
    files_of,
    hub_model,
    load,
    read_records,
    shared,
    write_lines,
)

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.report.terminal import print_result
from vocabsmith.tokenizer.patch import patched
from vocabsmith.traffic.mining.candidates import candidates
from vocabsmith.traffic.mining.selectors import SELECTORS
from vocabsmith.traffic.mining.selectors.interface import BuiltInSelector, SelectorSettings
from vocabsmith.traffic.mining.selectors.matches import Matches

RECORDS = read_records(AGENT)


def traffic_of(records, tokenizer, **options):
    """Return the traffic that `mine` gives to a selector."""
    caught = []

    def catch(traffic, budget):
        caught.append(traffic)
        return []

    vocabsmith.mine(records, tokenizer=tokenizer, selector=catch, holdout=0, **SPARE_NOTHING, **options)
    return caught[0]


def literals_of(records, tokenizer, **options):
    options = {**SPARE_NOTHING, **options}
    return [entry.literal for entry in vocabsmith.mine(records, tokenizer=tokenizer, **options).literals]


def random_prompts(seed, letters="ab c"):
    rng = random.Random(seed)
    return [
        {"prompt": f"{chr(65 + number)}{''.join(rng.choices(letters, k=120))}{chr(65 + number)}"}
        for number in range(12)
    ]


@pytest.fixture(scope="module")
def bytes_only(tmp_path_factory):
    return chat_tokenizer(tmp_path_factory.mktemp("bytes") / "base", vocab_size=259)


@pytest.mark.slow
@pytest.mark.parametrize("selector", SELECTORS)
def test_each_selector_meets_its_budget_and_replay_agrees(selector, chat, tmp_path):
    result = vocabsmith.mine(AGENT, tmp_path / "out", tokenizer=chat, selector=selector, budget=16, report=False)
    assert (len(result.literals), load(tmp_path / "out").get_vocab_size()) == (16, 516)
    assert [point.budget for point in result.curve] == [1, 2, 4, 8, 16]
    again = vocabsmith.replay(RECORDS[19:], tokenizer=chat, patches=tmp_path / "out")
    assert [arm.fresh_tokens for arm in again.arms] == [arm.fresh_tokens for arm in result.arms]
    assert again.arms[1].prompt_saving.share > 0
    assert not any("not held out" in warning for warning in again.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("selector", SELECTORS)
def test_the_held_out_part_has_no_say(selector, chat):
    loud = [
        {**record, "messages": [{"role": "user", "content": f"{number} " + "zq xj kv " * 300}]}
        for number, record in enumerate(RECORDS[19:])
    ]
    assert literals_of(RECORDS[:19] + loud, chat, selector=selector, budget=16) == literals_of(
        AGENT, chat, selector=selector, budget=16
    )


@pytest.mark.slow
def test_only_cache_aware_selectors_pass_over_the_system_prompt(chat):
    records = [
        {"messages": [{"role": "system", "content": "zqz " * 12}, *record["messages"][1:]]} for record in RECORDS
    ]
    for selector in ("adaptivocab", "frequency", "uniform", "prefill-value", "exact"):
        (best,) = literals_of(records, chat, selector=selector, budget=1, max_pieces=3)
        assert ("z" in best) == (selector in ("adaptivocab", "frequency"))


def test_candidates_are_all_the_runs_in_order(bytes_only):
    traffic = traffic_of(random_prompts(0), bytes_only, min_conversations=1, engine="sglang")
    texts = [segment.text for segment in traffic.stretches()]
    expected = Counter(
        text[at : at + size] for text in texts for size in range(2, 7) for at in range(len(text) - size + 1)
    )
    found = [(run.literal(traffic), run.score) for run in candidates(traffic, traffic.fresh, 6)]
    assert dict(found) == {run: count * (len(run) - 1) for run, count in expected.items()}
    assert [score for _, score in found] == sorted(dict(found).values(), reverse=True)


@pytest.mark.parametrize("seed", range(5))
def test_each_uniform_pick_is_the_best_that_is_left(seed, bytes_only):
    records = random_prompts(seed)
    texts = [record["prompt"] for record in records]
    for literal in literals_of(
        records, bytes_only, selector="uniform", budget=8, max_pieces=5, min_conversations=1, holdout=0
    ):
        runs = {text[at : at + size] for text in texts for size in range(2, 6) for at in range(len(text))}
        gains = {run: sum(text.count(run) for text in texts) * (len(run) - 1) for run in runs if "#" not in run}
        assert gains[literal] == max(gains.values())
        texts = [text.replace(literal, "#") for text in texts]


def assert_gains_are_real(tokenizer, seed, letters):
    records = random_prompts(seed, letters)
    rng = random.Random(seed)
    traffic = traffic_of(records, tokenizer, min_conversations=1)
    matches = Matches(traffic)
    texts = [record["prompt"] for record in records]
    chosen = []
    before = sum(map(len, traffic.base.ids(texts)))
    for _ in range(25):
        literal = "".join(rng.choices(letters, k=rng.randint(2, 4)))
        if literal not in chosen and traffic.allows(literal):
            chosen.append(literal)
            after = sum(map(len, patched(traffic.base, chosen, "p").ids(texts)))
            assert matches.add(literal) == before - after, chosen
            before = after


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_exact_follows_leftmost_longest_matching(seed, bytes_only):
    assert_gains_are_real(bytes_only, seed, "ab")
    assert_gains_are_real(bytes_only, seed, "aé中")


@pytest.mark.slow
def test_exact_counts_the_harm_to_a_neighbour():
    base = hub_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    traffic = traffic_of(
        [{"prompt": f"{word} is available"} for word in ("It", "He", "She")], base, min_conversations=1
    )
    assert Matches(traffic).add(" is a") == -3


@pytest.mark.slow
def test_the_mining_kernels_stay_in_bounds(bytes_only, chat, checked_kernels):
    assert_gains_are_real(bytes_only, 0, "ab")
    for selector in ("exact", "uniform", "agentvocab"):
        assert len(literals_of(RECORDS[:8], chat, selector=selector, budget=8)) == 8
    assert len(literals_of(RECORDS[:8], chat, budget=4, spare_instructions=True, protect="nowhere")) == 4


@pytest.mark.slow
def test_exact_spares_the_replies_where_outputs_are_cached(chat):
    blind, aware = (
        vocabsmith.mine(AGENT, tokenizer=chat, budget=32, cache_outputs=flag, **SPARE_NOTHING).arms[1]
        for flag in (False, True)
    )
    assert aware.fresh_saving.share > blind.saving_with_cached_outputs.share + 0.1


@pytest.mark.slow
def test_the_real_traffic(tmp_path):
    """The last 60 conversations, to keep it quick. `benchmarks/mine.py` has the figures for all 250."""
    records = read_records(shared("traces/mini-swe-agent-swebench.jsonl.xz"))[-60:]
    base = hub_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    exact, uniform = (
        vocabsmith.mine(records, tmp_path / name, tokenizer=base, selector=name, report=False, **SPARE_NOTHING)
        for name in ("exact", "uniform")
    )
    mined = vocabsmith.replay(records[:48], tokenizer=base, patches=tmp_path / "exact")
    assert [use.literal for use in mined.arms[1].literals if not use.uses] == []
    assert exact.training.forecast == pytest.approx(exact.training.saving, abs=0.002)
    assert exact.arms[1].fresh_saving.share > uniform.arms[1].fresh_saving.share + 0.01 > 0.16


@pytest.mark.slow
def test_the_default_patch_on_the_real_traffic(tmp_path):
    """It saves 12% of an ordinary server's work, and 19% together with the remedy that `replay` advises."""
    records = read_records(shared("traces/mini-swe-agent-swebench.jsonl.xz"))
    base = hub_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    result = vocabsmith.mine(records, tmp_path / "patch", tokenizer=base, report=False)
    assert result.arms[1].saving_with_cached_outputs.share >= 0.12
    assert not any(entry.needed or "COMPLETE_" in entry.literal for entry in result.literals)
    for record in records[200:]:
        task, opening, instructions = record["messages"][1]["content"].rpartition("<instructions>")
        record["messages"][1]["content"] = f"{opening}{instructions}\n\n{task.rstrip()}"
    _, both = vocabsmith.replay(records[200:], tokenizer=base, patches=tmp_path / "patch", cache_outputs=True).arms
    assert both.fresh_tokens <= 0.81 * result.arms[0].fresh_tokens_with_cached_outputs


@pytest.mark.slow
def test_the_split(chat):
    def held_out(records, **options):
        digests = vocabsmith.mine(records, tokenizer=chat, budget=1, holdout=0).split.mined
        return sorted(map(digests.index, vocabsmith.mine(records, tokenizer=chat, budget=1, **options).split.held_out))

    assert held_out(RECORDS[:10][::-1]) == [0, 1]
    tasks = [{**record, "task": number % 5, "team": number % 2} for number, record in enumerate(RECORDS[:10])]
    assert held_out(tasks) == [4, 9]
    assert held_out(tasks, split_by="time") == [8, 9]
    assert held_out(tasks, split_by="team") == [1, 3, 5, 7, 9]
    with pytest.raises(VocabsmithError, match="holdout=0"):
        held_out(RECORDS[:1])
    with pytest.raises(VocabsmithError, match="item 1: has no field 'nope'"):
        held_out(tasks, split_by="nope")


def test_a_budget_that_cannot_be_met_is_explained(chat):
    result = vocabsmith.mine(RECORDS[:3], tokenizer=chat, holdout=0)
    assert (result.literals, result.held_out) == ((), False)
    assert result.warnings[0].startswith("Only 0 literals qualified for a budget of 256")
    assert "not held out" in result.warnings[1]


@pytest.mark.slow
def test_a_users_own_selector_and_list(chat, tmp_path):
    (tmp_path / "own.py").write_text(
        "def lines(traffic, budget):\n"
        "    fresh = [segment for segment in traffic.stretches() if segment.fresh.sum()]\n"
        "    return (line for segment in fresh for line in segment.text.splitlines() if traffic.allows(line))\n"
    )
    status, out, _ = cli(
        "mine",
        AGENT,
        "-t",
        chat,
        "-o",
        "a",
        "--selector",
        "own:lines",
        "--budget",
        3,
        "--json",
        "--no-report",
        cwd=tmp_path,
    )
    literals = [entry["literal"] for entry in json.loads(out)["literals"]]
    assert (status, len(literals)) == (0, 3)
    (tmp_path / "list.json").write_text(json.dumps(literals))
    for path in (tmp_path / "list.json", write_lines(tmp_path / "list.txt", literals)):
        vocabsmith.mine(AGENT, tmp_path / "b", tokenizer=chat, literals=path, report=False)
        assert files_of(tmp_path / "b")["tokenizer.json"] == files_of(tmp_path / "a")["tokenizer.json"]


def select_whole_lines(traffic, settings: SelectorSettings):
    """Yield whole lines, by the fresh tokens that they would remove."""
    removed = Counter()
    for segment in traffic.stretches():
        lines = segment.text.splitlines()
        for line, ids in zip(lines, traffic.base.ids(lines), strict=True):
            if 2 <= len(ids) <= settings.max_pieces:
                removed[line] += (len(ids) - 1) * segment.fresh.mean()
    for line, _ in removed.most_common():
        yield line


def test_a_new_built_in_selector_is_one_line(chat, monkeypatch):
    monkeypatch.setitem(SELECTORS, "whole-lines", BuiltInSelector(select_whole_lines))
    result = vocabsmith.mine(AGENT, tokenizer=chat, selector="whole-lines", budget=2, max_pieces=8)
    lines = {line for record in RECORDS for message in record["messages"] for line in message["content"].splitlines()}
    assert (result.selector, len(result.literals)) == ("whole-lines", 2)
    assert all(entry.literal in lines and len(entry.pieces) <= 8 for entry in result.literals)
    assert result.arms[1].fresh_saving.share > 0
    with pytest.raises(VocabsmithError, match="whole-lines"):  # The message lists the choices.
        vocabsmith.mine(AGENT, tokenizer=chat, selector="nope")


def test_a_built_in_selector_is_given_its_settings(chat, monkeypatch):
    received = []

    def select(traffic, settings):
        received.append(settings)
        return []

    monkeypatch.setitem(SELECTORS, "spy", BuiltInSelector(select, default_max_pieces=7))
    vocabsmith.mine(RECORDS[:2], tokenizer=chat, selector="spy", budget=3)
    vocabsmith.mine(RECORDS[:2], tokenizer=chat, selector="spy", budget=3, max_pieces=4)
    assert received == [SelectorSettings(budget=3, max_pieces=7), SelectorSettings(budget=3, max_pieces=4)]


def test_a_stored_patch_of_version_1_replays(tmp_path):
    base = chat_tokenizer(tmp_path / "base", vocab_size=259)
    result = vocabsmith.replay(AGENT, tokenizer=base, patches=ROOT / "tests/stored/patch-1")
    assert "was mined on 19 of these 24" in result.warnings[0]
    assert [use.uses > 0 for use in result.arms[1].literals] == [True, True]


@pytest.mark.slow
def test_the_pages_list_every_literal_as_text(chat, tmp_path, capsys):
    literals = ["</td><script>", "[bold] \x1b[2J", "<output>\n"]
    mined = vocabsmith.mine(AGENT, tmp_path / "mine", tokenizer=chat, literals=literals)
    replayed = vocabsmith.replay(AGENT, tmp_path / "replay", tokenizer=chat, patches=tmp_path / "mine")
    for name, result in (("mine", mined), ("replay", replayed)):
        page = open_page(tmp_path / name / "report.html", tmp_path / "profile")
        assert all(shown in page for shown in ("&lt;/td&gt;&lt;script&gt;", r"[bold] \u001b[2J", r"&lt;output&gt;\n"))
        print_result(result)
        assert "an ordinary server: fresh tokens" in capsys.readouterr().out


@pytest.mark.slow
def test_sparing_replies_picks_as_under_cached_outputs_and_counts_as_asked(chat):
    spared, cached = (
        vocabsmith.mine(AGENT, tokenizer=chat, budget=8, **{**SPARE_NOTHING, flag: True})
        for flag in ("spare_replies", "cache_outputs")
    )
    assert (
        spared.literals == cached.literals != vocabsmith.mine(AGENT, tokenizer=chat, budget=8, **SPARE_NOTHING).literals
    )
    assert spared.arms[1].saving_with_cached_outputs == cached.arms[1].fresh_saving != spared.arms[1].fresh_saving
    assert spared.training.forecast is None
