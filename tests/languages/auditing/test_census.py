import json
import subprocess
import sys
import time

import pytest
from fake_hub import FakeHub
from support import byte_level_file, hub_model, write_lines
from tokenizers import pre_tokenizers

import vocabsmith


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    letters, marks = (
        {"tokenizer.json": byte_level_file(folder / f"{name}.json", pattern=name).read_bytes()}
        for name in ("gpt2", "marks")
    )
    spaces = {"tokenizer.json": byte_level_file(folder / "spaces.json", pre_tokenizers.WhitespaceSplit()).read_bytes()}
    return {
        "a/base": {"files": letters, "downloads": 500, "tags": ["en"]},
        "a/gated": {"status": 403, "downloads": 400},
        "a/tuned": {"files": letters, "downloads": 300, "tags": ["ne"]},
        "a/marks": {"files": marks, "downloads": 150, "tags": ["tha_Thai"]},
        "a/pictures": {"files": {}, "downloads": 100},
        "a/spaces": {"files": spaces, "downloads": 50},
        "a/broken": {"files": {"tokenizer.json": b"{"}, "downloads": 20},
        "a/beyond": {"files": marks, "downloads": 1},
    }


def shares(population):
    return [list(population[by].values()) for by in ("by_repository", "by_tokenizer", "by_downloads")]


@pytest.mark.slow
def test_known_shares_through_pages_and_rate_limits(models, tmp_path):
    with FakeHub(models, tmp_path) as hub:
        hub.limit_once = {"limit=7", "cursor=3", "a/tuned/resolve"}
        status, out, _ = hub.run("census", "--top", 7, "--json")
    result = json.loads(out)
    assert (status, hub.limit_once) == (0, set())
    assert hub.refused <= 5  # The hub's client tries a file, and before 2.4 a listing, once more before it waits.
    everyone, affected = result["populations"]
    assert shares(everyone) == [[0.5, 0.25, 0.25], [1 / 3] * 3, [0.8, 0.15, 0.05]]
    assert shares(affected) == [[0.5, 0.5, 0], [0.5, 0.5, 0], [2 / 3, 1 / 3, 0]]
    assert result["left_out"] == {"gated": 1, "no tokenizer": 1, "unreadable": 1}
    assert [result["patterns"][0][key] for key in ("name", "repositories", "example")] == ["gpt2", 2, "a/base"]


@pytest.mark.slow
def test_a_killed_census_goes_on(models, tmp_path):
    with FakeHub(models, tmp_path) as hub:
        hub.limit_once = {"a/marks/resolve"}
        with subprocess.Popen(
            [sys.executable, "-m", "vocabsmith", "census", "--top", "8", "--json"], env=hub.environment()
        ) as first:
            while hub.limit_once and first.poll() is None:
                time.sleep(0.02)
            first.kill()
        hub.log.clear()
        status, out, err = hub.run("census", "--top", 8, "--json")
        assert (status, "3 of 8 are done" in err) == (0, True)
        assert not [path for path in hub.log if "a/base" in path or "sort=" in path]
        assert out == hub.run("census", "--top", 8, "--json")[1]


def test_a_list_of_names(models, tmp_path):
    names = write_lines(tmp_path / "models.txt", ["a/base  # popular", "a/marks", "a/none", "a/base"])
    with FakeHub(models, tmp_path) as hub:
        result = json.loads(hub.run("census", names, "--json")[1])
    assert (result["populations"][0]["downloads"], result["left_out"]) == (650, {"missing": 1})


def test_a_folder(models, tmp_path):
    for name in ("a/base", "a/tuned", "a/marks", "a/pictures"):
        (tmp_path / name).mkdir(parents=True)
        for file, content in models[name]["files"].items():
            (tmp_path / name / file).write_bytes(content)
    (tmp_path / "a/pictures/config.json").write_text("{}")
    (tmp_path / "a/base/logs").mkdir()
    (tmp_path / "a/tuned").rename(tmp_path / "a/base/tuned")
    (tmp_path / "a/base/tuned/README.md").write_text("---\nlanguage:\n- hi\n---\nA model.")
    result = vocabsmith.census(tmp_path)
    everyone, affected = result.populations
    assert (everyone.by_repository["letters-only"], everyone.by_tokenizer["letters-only"]) == (2 / 3, 1 / 2)
    assert (everyone.by_downloads, affected.repositories, result.left_out) == (None, 1, {"no tokenizer": 1})


@pytest.mark.slow
def test_real_repositories():
    expected = {
        **dict.fromkeys(
            ["HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"],
            "letters-only",
        ),
        **dict.fromkeys(
            ["FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased"], "not-letter-based"
        ),
        **dict.fromkeys(["google-t5/t5-small", "sentence-transformers/all-MiniLM-L6-v2"], "not-letter-based"),
    }
    result = vocabsmith.census(list(map(hub_model, expected)))
    assert {member.name: member.word_class for member in result.repositories} == expected
