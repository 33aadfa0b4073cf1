import csv
import io
import json
import math

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from support import shared, shared_lines, write_lines

from vocabsmith import VocabsmithError
from vocabsmith.studies.pretraining.settings import preset
from vocabsmith.studies.sizes.tasks_file import read_task_table
from vocabsmith.studies.study_file import StudyTable
from vocabsmith.studies.tasks.reading import read_task
from vocabsmith.studies.tasks.scores import chance, score
from vocabsmith.studies.tasks.splits import scaffolds
from vocabsmith.studies.tasks.task import Examples, Task

ROWS = [(f"Fähre number {at}, late", at % 2) for at in range(8)]


def task(folder, name="mine", **keys):
    keys = {key: str(value) if hasattr(value, "parent") else value for key, value in keys.items()}
    section = StudyTable(folder / "study.toml", name, keys)
    kind = "denoising" if keys.get("type") == "translation" else "masked"
    files, _ = read_task_table(section, name, kind, preset("tiny", kind).finetuning)
    return read_task(files)


def table(folder, *lines, **keys):
    write_lines(folder / "table.csv", lines)
    return task(folder, train="table.csv", test="table.csv", **keys)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sizes", "metrics"),
    [
        ("CoLA", (8551, 1043), ("matthews",)),
        ("SST-2", (67349, 872), ("accuracy",)),
        ("RTE", (2490, 277), ("accuracy",)),
        ("STS-B", (5749, 1500), ("pearson", "spearman")),
    ],
)
def test_glue_has_its_published_sizes(tmp_path, name, sizes, metrics):
    loaded = task(tmp_path, name, path=shared(f"tasks/glue/{name}"))
    assert (len(loaded.train.texts), len(loaded.test.texts), loaded.metrics) == (*sizes, metrics)
    if name != "STS-B":  # GLUE does no quoting.
        rows = [line.split("\t") for line in shared_lines(f"tasks/glue/{name}/train.tsv.xz")]
        columns = {"CoLA": slice(3, 4), "SST-2": slice(0, 1), "RTE": slice(1, 3)}[name]
        if name != "CoLA":  # Which has no header.
            rows = rows[1:]
        assert loaded.train.texts == [tuple(cell.strip() for cell in row[columns]) for row in rows]


@pytest.mark.slow
def test_gue_is_scored_on_its_test_file(tmp_path):
    loaded = task(tmp_path, benchmark="GUE", path=shared("tasks/gue/prom_core_tata"))
    assert [f"{text},{label}" for (text,), label in zip(loaded.test.texts, loaded.test.targets, strict=True)] == (
        shared_lines("tasks/gue/prom_core_tata/test.csv.xz")[1:]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "sizes", "labels"), [("BBBP", (1631, 204), 1), ("bace", (1210, 152), 1), ("sider", (1141, 143), 27)]
)
def test_moleculenet_has_its_published_split(tmp_path, file, sizes, labels):
    loaded = task(tmp_path, file, path=shared(f"tasks/moleculenet/{file}.csv.xz"))
    assert (len(loaded.train.texts), len(loaded.test.texts), len(loaded.outputs)) == (*sizes, labels)
    train, test = (set(scaffolds([smiles for (smiles,) in part.texts])) for part in (loaded.train, loaded.test))
    assert not train & test and chance(loaded) == 50
    assert (file == "BBBP") == any("11 molecules that RDKit cannot read" in line for line in loaded.warnings)


@pytest.mark.slow
def test_tox21_keeps_its_gaps(tmp_path):
    lines = shared_lines("tasks/moleculenet/tox21.csv.xz")[:400]
    loaded = table(tmp_path, *lines, name="Tox21")
    assert len(loaded.outputs) == 12
    assert np.isnan(loaded.train.targets).sum() == sum(
        cell == "" for line in lines[1:] for cell in line.split(",")[:12]
    )


@pytest.mark.parametrize(
    ("name", "file", "header", "row"),
    [
        (
            "MRPC",
            "dev.tsv",
            "\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String",
            '{0}\t1\t2\t" One , " he said {0}\tTwo',
        ),
        (
            "QQP",
            "dev.tsv",
            "id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate",
            '1\t2\t3\t" One , " he said {0}\tTwo\t{0}',
        ),
        ("QNLI", "dev.tsv", "index\tquestion\tsentence\tlabel", '0\t" One , " he said {0}\tTwo\tkind_{0}'),
        (
            "MNLI",
            "dev_matched.tsv",
            "index\tsentence1\tsentence2\tlabel1\tgold_label",
            '0\t" One , " he said {0}\tTwo\tx\tkind_{0}',
        ),
    ],
)
def test_the_other_glue_layouts(tmp_path, name, file, header, row):
    for file_name in ("train.tsv", file, "test.tsv"):
        count = 2 if file_name == "test.tsv" else 6
        write_lines(tmp_path / file_name, [header, *(row.format(number % 2) for number in range(count))])
    loaded = task(tmp_path, name, path=".")
    assert loaded.test.texts[1] == ('" One , " he said 1', "Two") and loaded.test.targets == [0, 1] * 3


def saved_as(form):
    def separated(separator, header=("text", "label"), rows=ROWS, end="\r\n"):
        out = io.StringIO()
        csv.writer(out, delimiter=separator, lineterminator=end).writerows([header, *rows])
        return out.getvalue()

    return {
        "utf-16.csv": lambda: separated("\t").encode("utf-16"),
        "marked.csv": lambda: separated(";").encode("utf-8-sig"),
        "old-mac.csv": lambda: separated(",", end="\r").encode(),
        "header.tsv": lambda: separated("\t", (" Text", "LABEL ")).encode(),
        "title.csv": lambda: ("Export of 3 May\n\n" + separated(",", rows=[*ROWS[:2], ("", ""), *ROWS[2:]])).encode(),
        "floats.csv": lambda: separated(";", rows=[(text, f"{label},0") for text, label in ROWS]).encode(),
        "rows.jsonl": lambda: "\n".join(json.dumps({"Text": text, "label": label}) for text, label in ROWS).encode(),
    }[form]()


@pytest.mark.parametrize(
    "form", ["utf-16.csv", "marked.csv", "old-mac.csv", "header.tsv", "title.csv", "floats.csv", "rows.jsonl"]
)
def test_a_table_as_people_save_it(tmp_path, form):
    (tmp_path / form).write_bytes(saved_as(form))
    loaded = task(tmp_path, train=form, test=form)
    assert loaded.train == Examples([(text,) for text, _ in ROWS], [label for _, label in ROWS])
    assert loaded.outputs == ("0", "1")


def test_the_hubs_parquet_files(tmp_path):
    rows = pyarrow.Table.from_pylist([{"sentence": text, "label": label, "idx": 0} for text, label in ROWS])
    for name in ("train-00000-of-00002", "train-00001-of-00002", "validation-00000-of-00001"):
        pyarrow.parquet.write_table(rows, tmp_path / f"{name}.parquet")
    loaded = task(tmp_path, "cola", path=".")
    assert (len(loaded.train.texts), len(loaded.test.texts)) == (16, 8)
    assert loaded.warnings == ("8 of 8 test texts are training texts too.",)


@pytest.mark.parametrize(
    ("lines", "keys", "message"),
    [
        (["words,label", "a b,1"], {}, "no column 'text'.*'words', 'label'"),
        (["text,label", "a,1", "b,1"], {}, "has 1 class in 2 examples"),
        (["text,label", *(f"a,{at / 7}" for at in range(9))], {}, 'type = "regression"'),
        (["text,label", "a,1", "b,high"], {"type": "regression"}, "line 3: the label 'high' is not a number"),
        (["text;label", "a;1", "b;1,500"], {"type": "regression"}, "line 3: the label '1,500' is not a number"),
        (["text,x,y", "a,1,0", "b,0,2"], {"type": "labels"}, "line 3: the label '2' is not 0, 1 or empty"),
        (["text,x,y", "a,1,", "b,1,0"], {"type": "labels"}, "no label is both 0 and 1"),
        (["text,label", "a,1"], {"metric": "bleu"}, "metric cannot be 'bleu'"),
        (["text,label", "a,1"], {"benchmark": "gleu"}, "benchmark cannot be 'gleu'"),
        ([], {}, "holds no rows"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, lines, keys, message):
    with pytest.raises(VocabsmithError, match=message):
        table(tmp_path, *lines, **keys)


def test_what_is_left_out_is_counted(tmp_path):
    loaded = table(tmp_path, "text;label", "a;1,5", ";2", "c;", "d;x", "e;-3", type="regression", skip_bad=True)
    assert loaded.train.targets == [1.5, -3]
    assert [line.split(" (")[0] for line in loaded.warnings[:3]] == [
        "2 examples without a text left out",
        "2 examples without a label left out",
        "2 bad records skipped",
    ]


def test_a_spreadsheets_totals_are_no_example_and_a_lone_class_is_named(tmp_path):
    loaded = table(tmp_path, "text,label", *["a,yes", "b,no"] * 3, "c,yse", "Total,7")
    assert loaded.outputs == ("no", "yes", "yse")
    assert "of totals left out" in loaded.warnings[0] and "1 class with only one" in loaded.warnings[1]


def test_na_is_a_gap_among_numbers_and_a_class_among_words(tmp_path):
    assert table(tmp_path, "text,label", *["a,0", "b,1", "c,NA", "d,NaN"] * 2).outputs == ("0", "1")
    assert table(tmp_path, "text,label", *["a,EU", "b,NA"] * 2).outputs == ("EU", "na")


def test_one_quotation_does_not_make_a_table_quoted(tmp_path):
    texts = ['"He did it."', *["plain"] * 500, '"Open quote.', "next", 'closed."']
    write_lines(tmp_path / "a.tsv", ["text\tlabel", *(f"{text}\t{at % 2}" for at, text in enumerate(texts))])
    assert task(tmp_path, train="a.tsv", test="a.tsv").train.texts == [(text,) for text in texts]


def test_a_blank_line_does_not_shift_a_translation(tmp_path):
    write_lines(tmp_path / "a.de", ["eins", "", "drei\u2028vier", "fünf"])
    write_lines(tmp_path / "a.en", ["one", "two", "three four", "five", ""])
    files = {"type": "translation", "train": ["a.de", "a.en"], "test": ["a.de", "a.en"]}
    assert task(tmp_path, **files).train == Examples(
        [("eins",), ("drei\u2028vier",), ("fünf",)], ["one", "three four", "five"]
    )
    write_lines(tmp_path / "a.en", ["one", "three four", "five"])
    with pytest.raises(VocabsmithError, match=r"has 4 lines, and .* has 3"):
        task(tmp_path, **files)


def scored(kind, metrics, truth, predictions, outputs=("0", "1")):
    examples = Examples([("",)] * len(truth), truth)
    return score(Task("", kind, metrics, outputs, examples, examples), predictions)


def test_scores_worked_by_hand():
    chances = [[1 - yes, yes] for yes in (0.9, 0.8, 0.3, 0.6, 0.2, 0.1, 0.05)]  # 2 hits, 1 miss, 1 false alarm.
    classes = scored("classes", ("accuracy", "f1", "matthews", "roc_auc"), [1, 1, 1, 0, 0, 0, 0], chances)
    assert classes["metrics"] == pytest.approx(
        {"accuracy": 500 / 7, "f1": 200 / 3, "matthews": 500 / 12, "roc_auc": 1100 / 12}
    )
    truth = [[1, math.nan, 1], [0, 1, 1], [math.nan, 0, 1], [0, 0, 1]]
    gaps = scored("labels", ("roc_auc",), truth, [[0.9, 0, 0], [0.1, 0.5, 0], [1, 0.6, 0], [0.2, 0.4, 0]])
    assert gaps["score"] == pytest.approx((100 + 50) / 2)
    values = scored("regression", ("pearson", "spearman"), [1, 2, 3], [1, 4, 9])
    assert values["score"] == pytest.approx(50 * (8 / math.sqrt(2 * 98 / 3) + 1))
    assert scored("regression", ("pearson",), [1, 2, 3], [5, 5, 5]) == {
        "score": 0,
        "metrics": {"pearson": 0},
        "constant": True,
    }
