"""The hub's rate limit, which its own client waits out."""

import json
import subprocess
import sys

import pytest
from fake_hub import FakeHub
from support import byte_level_file


@pytest.fixture
def hub(tmp_path):
    files = {"tokenizer.json": byte_level_file(tmp_path / "a.json").read_bytes()}
    with FakeHub({"a/base": {"files": files, "downloads": 7}}, tmp_path / "home") as hub:
        yield hub


@pytest.mark.slow
def test_a_named_repository_keeps_its_downloads_through_a_rate_limit(hub):
    hub.limit_once = {"api/models/a/base"}
    status, out, _ = hub.run("census", "a/base", "--json")
    assert (status, hub.limit_once, json.loads(out)["populations"][0]["downloads"]) == (0, set(), 7)


@pytest.mark.slow
@pytest.mark.parametrize("limited", ["api/models", "resolve"])
def test_a_limit_that_does_not_lift(hub, limited):
    hub.limit_always = {limited}
    without_waiting = "import time; time.sleep = lambda _: None; from vocabsmith.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", without_waiting, "census", "a/base"],
        env=hub.environment(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "the hub's rate limit did not lift" in done.stderr


def test_a_tokenizer_is_fetched_with_no_bar(hub):
    environment = hub.environment() | {
        "HF_HUB_DISABLE_PROGRESS_BARS": "0",
        "TQDM_POSITION": "-1",
    }  # Bars in a pipe too.
    fetching = "from vocabsmith.tokenizer.hub import fetch; fetch('a/base')"
    done = subprocess.run([sys.executable, "-c", fetching], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
