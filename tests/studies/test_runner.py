"""The runner's markers and the steps' results, which a folder from an earlier run holds."""

import hashlib

import pytest

from vocabsmith import VocabsmithError
from vocabsmith.common.output import write_folder
from vocabsmith.studies.pretraining.steps import HeldOutResult
from vocabsmith.studies.runner import Runner
from vocabsmith.studies.steps import Step

STORED = b'{"kind": "held_out", "format_version": 1, "warnings": [], "bits": {"a.txt": [1.5, 2]}}'


def step_that_writes(content):
    return Step(
        name="scores/control",
        rests_on=[],
        cost="nothing",
        run=lambda folder: write_folder(folder, {"result.json": content}),
        result_type=HeldOutResult,
    )


def test_a_finished_step_has_the_released_marker_and_a_typed_result(tmp_path):
    runner, step = Runner(tmp_path / "out", "compute"), step_that_writes(STORED)
    runner.finish([step])
    marker = (tmp_path / "out/.finished/scores.control.key").read_text()
    assert marker == f'["{step.key}","{hashlib.sha256(STORED).hexdigest()}",[{len(STORED)}]]'
    assert Runner(tmp_path / "out", "compute").is_finished(step)
    assert runner.result_of(step) == HeldOutResult(bits={"a.txt": [1.5, 2.0]})
    with pytest.raises(VocabsmithError, match="holds another kind of study"):
        Runner(tmp_path / "out", "sizes")


def test_a_result_of_another_shape_is_an_error_that_names_its_file(tmp_path):
    runner, step = Runner(tmp_path / "out", "compute"), step_that_writes(STORED.replace(b"1.5", b"null"))
    runner.finish([step])
    with pytest.raises(VocabsmithError, match=r"scores/control/result.json: cannot be read .*bits"):
        runner.result_of(step)
