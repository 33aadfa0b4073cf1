"""What holds for the files of all three studies."""

import shutil
import subprocess
import sys

import pytest
from support import AGENT, ROOT, write_lines
from toy_studies import compute_study, sizes_study

from vocabsmith import VocabsmithError
from vocabsmith.api.mining import check_mine
from vocabsmith.building.training.options import TrainOptions
from vocabsmith.studies.compute.design import read_compute_design
from vocabsmith.studies.selectors.design import read_selectors_design
from vocabsmith.studies.sizes.design import read_sizes_design
from vocabsmith.studies.study_file import StudyTable, option_keys, read_study, spelled_as_keys
from vocabsmith.tokenizer.scheme import make_scheme


@pytest.mark.parametrize("file", sorted((ROOT / "examples/studies").glob("*.toml")), ids=lambda file: file.stem)
def test_every_key_of_the_example_files_is_valid(tmp_path, monkeypatch, file):
    """Their data is not here, so each path is taken on trust."""
    monkeypatch.setattr(StudyTable, "path", lambda _, name, **__: name if "." in name else str(tmp_path))
    monkeypatch.setattr("vocabsmith.studies.sizes.tasks_file.find_split", lambda _, names: list(names))
    monkeypatch.setattr("vocabsmith.studies.sizes.design.read_task", lambda files: files)
    monkeypatch.setattr(
        "vocabsmith.studies.sizes.design._scheme_of", lambda train: make_scheme("dna", None, "none", ())
    )
    study = read_study(shutil.copy(file, tmp_path))
    if study.has("traces"):
        assert read_selectors_design(study, check_mine).arms
    elif study.has("sizes"):
        assert len(read_sizes_design(study).seeds) == 3
    else:
        assert read_compute_design(study).shape.kind == "causal"


def test_an_error_spells_keys_as_toml_does_and_leaves_the_studys_own_flags():
    keys = option_keys(TrainOptions, "skip_bad", "domain", "max_bytes")
    with pytest.raises(VocabsmithError) as raised, spelled_as_keys(keys):
        raise VocabsmithError("--max-bytes is low. Pass --skip-bad or --domain dna, drop --ray, or give -o a folder.")
    assert str(raised.value) == 'max_bytes is low. Pass skip_bad=true or domain="dna", drop --ray, or give -o a folder.'


def test_a_plan_does_not_import_torch(tmp_path, model):
    selectors = write_lines(tmp_path / "selectors.toml", [f'model = "{model}"', f'traces = "{AGENT}"', "finalists = 0"])
    studies = [sizes_study(tmp_path), compute_study(tmp_path), selectors]
    program = (
        "import sys, vocabsmith\n"
        "vocabsmith.study_sizes(sys.argv[1], 'out', dry_run=True)\n"
        "vocabsmith.study_compute(sys.argv[2], 'out', dry_run=True)\n"
        "vocabsmith.study_selectors(sys.argv[3], 'out', dry_run=True)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, *studies], check=True, cwd=tmp_path)
