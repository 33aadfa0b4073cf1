"""A list of strings is read as paths, or refused, or read as documents. No command works on the bytes of a name."""

import json
import shutil
from pathlib import Path

import pytest
from support import AGENT, prose, read, write_lines

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.inputs.sources import as_places

LINES = prose(30)
WAY_OUT = r'give each as a row: \{"text": document\}'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working directory, which is also the home, with names in it that documents might match by chance."""
    for name in ("My Data", "corpus", "logs of May", "C"):
        (tmp_path / name).mkdir()
    for name in ("My Data/a.txt", "corpus/part-1", "LICENSE", "notes"):
        write_lines(tmp_path / name, LINES)
    shutil.copy(AGENT, tmp_path / "logs of May")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    "place",
    ["My Data/*.txt", "My Data/*", "My Data/?.txt", "My D*", "My Data/", "~/My Data", "~/My Data/*.txt", "corpus/*",
     "corpus/part-?", "corpus/part-[0-9]", "corp*", "./corpus/", "~/notes", "**/a.txt", "*otes*"],
)  # fmt: skip
def test_a_path_in_a_list_is_read_as_it_is_alone(place):
    assert read([place])[0] == read(iter([place]))[0] == read(place)[0] != [place]


def test_the_working_directory(monkeypatch):
    monkeypatch.chdir("My Data")
    assert read(["."])[0] == read(["./"])[0] == read(["*"])[0] == read(["../My Data"])[0] == LINES


MISSING = [
    "corpsu/", "My Dta/", "corpsu\\", "Données/", "C4/*", "cc100/*", "My Dta/*.txt", "My Data/*.jsonl", "*.ne",
    "trian*", "part-??", "shard-[0-9]", "corpsu/**", "My Corpus.txt", "Copy of data (2).CSV",
    "War, and peace.txt", "all text.jsonl.gz", "dump.gz", "data.zip", "mian.py", "./x", "../x", "~/x", "~nobody/x",
    ".\\x", "$DATA/x", "%USERPROFILE%\\x", "/no/such/place", "/mnt/My Drive/corpus", "C:\\Users\\me\\My Data",
    "D:/corpus", "C:\\data\train", "\\\\server\\share", "corpus/trian", "My Data/second part", "corpsu/train",
    "corpsu\\train", "My Dta/train.ne", "lang=ne/", "My Data/a.txt\n",
]  # fmt: skip


@pytest.mark.parametrize("place", MISSING)
def test_a_path_that_names_nothing_is_refused_and_the_way_out_works(place):
    with pytest.raises(VocabsmithError, match=f"(no such file or folder|no files there).*{WAY_OUT}"):
        read([place])
    assert read([{"text": place}])[0] == [place]


@pytest.mark.parametrize(
    ("places", "named"),
    [
        (["My Data/a.txt", "My typo"], "My typo"),
        (["My Data", "Other Dta"], "Other Dta"),
        (["corpsu/", "other"], "corpsu/"),
        (["My Data/a.txt", "notes", ""], "an empty string"),
        ([Path("notes"), "My typo", "My other typo"], "My typo"),
        ([f"My Dta/{number}.txt" for number in range(50)], "My Dta/0.txt"),
    ],
)
def test_one_wrong_name_does_not_make_documents_of_the_rest(places, named):
    with pytest.raises(VocabsmithError, match=f"^{named}: no such file"):
        read(places)


def test_a_list_of_paths_holds_nothing_else():
    with pytest.raises(VocabsmithError, match="item 21 of a list of paths is NoneType"):
        read(["notes"] * 20 + [None])


@pytest.mark.parametrize(
    "url", ["https://a.example/a.txt?key=1", "https://a.example/dump.gz", "s3://bucket/My Data/", "s3://bucket/a"]
)
def test_a_link_to_data_is_a_path(url):
    assert as_places([url]) == [url]  # Nothing is fetched.


DOCUMENTS = {
    "prose": ["The results are in notes.txt.", "Either/or, she said.", "Open it: see a.csv", "What is in corpus/?"],
    "long prose": ["Please save all of the results that you have in the file out.txt"],
    "commit messages": ["Update README.md", "Fix typo in setup.py", "Create index.html", "I like Node.js"],
    "other scripts": ["请看数据。见a.txt", "नेपाली/हिन्दी भाषा", "و/أو"],
    "words": ["hello", "What?", "km/h", "1/2", "12/03/2024", "*sigh*", "**bold**", "* item", "e.g.", "example.com"],
    "stereo SMILES": ["F/C=C/F", "F/C=C\\F", "C/C=C/c1ccccc1", "C/C=C\\C", "O=C(O)/C=C/C", "Cl/C=C/Br", "C(/F)=C/F"],
    "polymer SMILES": ["*C*", "*CC*", "CCC*", "*/C=C/*", "[*]CC[*]", "*c1ccccc1*", "*.Cl", "*CC*.O", "CCO.C", "[C][O]"],
    "DNA": ["ACGTACGT", "ACGTN*", "A/T", "ACGT/TGCA", "MKVLAAGIV*"],
    "code": [
        "#include <stdio.h>", "#!/bin/sh", "int *p = a/b;", "x = y / 2", "// see main.c", "/* note */", "/**", "*/",
        "a*b", "x**2", "*args", "import os.path", "open('a.txt')", "SELECT * FROM t", "ls /tmp", "rm -rf build/",
        "./configure --prefix=/usr", "cat a.txt | wc", "make \\", "\\alpha", "</div>", "std::vector", "a.txt\nb.txt",
    ],
    "links": ["https://a.example/", "https://a.example/b/c.html", "www.a.example/b/", "example.com/a/b", "x.org/a.py"],
}  # fmt: skip


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_documents_stay_documents_alone_and_together(kind):
    for documents in (DOCUMENTS[kind], *([document] for document in DOCUMENTS[kind])):
        assert list(as_places(documents)) == documents and not isinstance(as_places(documents), list), documents


@pytest.mark.parametrize(
    "documents",
    [
        ["good morning", "notes", "thank you"],
        ["It is here.", "see notes.txt"],
        ["the", "and/or", "w/", "cat", "sat"],
        ["import os", "./run", "print(1)"],
        [*(f"https://a.example/{number}" for number in range(9)), "https://a.example/robots.txt"],
    ],
)
def test_a_few_strings_that_look_like_paths_do_not_outvote_the_rest(documents):
    assert not isinstance(as_places(documents), list)


COMMANDS = {
    "train": lambda data, chat: vocabsmith.train(data, vocab_size=300),
    "count": lambda data, chat: vocabsmith.count(data, "counts.parquet"),
    "extend": lambda data, chat: vocabsmith.extend(data, tokenizer=chat, add=3),
    "floor": lambda data, chat: vocabsmith.floor({"text": data}),
    "mine": lambda data, chat: vocabsmith.mine(data, tokenizer=chat, budget=2),
    "replay": lambda data, chat: vocabsmith.replay(data, tokenizer=chat),
}
READ_LOGS = ("mine", "replay")


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_reads_a_glob_with_a_space(command, chat):
    if command in READ_LOGS:
        pattern, data = "logs of May/*.jsonl", map(json.loads, AGENT.read_bytes().splitlines())
    else:
        pattern, data = "My Data/*.txt", LINES
    run = COMMANDS[command]
    assert run([pattern], chat).signature.id == run(data, chat).signature.id


@pytest.mark.parametrize("place", ["corpsu/", "My Dta/*.txt", "My Corpus.jsonl"])
@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_refuses_a_misspelt_path(command, place, chat):
    with pytest.raises(VocabsmithError, match=r"(no such file or folder|no files there)\. Check the path"):
        COMMANDS[command]([place], chat)


@pytest.mark.parametrize("command", [command for command in COMMANDS if command not in READ_LOGS])
def test_every_command_that_reads_a_corpus_takes_the_way_out(command, chat, folder):
    names = [f"docs/{line[:20].strip()}.txt" for line in LINES]
    run = COMMANDS[command]
    with pytest.raises(VocabsmithError, match=WAY_OUT):
        run(names, chat)
    as_rows = run([{"text": name} for name in names], chat)
    assert as_rows.signature.id == run(write_lines(folder / "names.txt", names), chat).signature.id


@pytest.mark.parametrize("names", [["trian.ne"], ["wiki.train.raw", "input.dat"], ["Tom's notes.md"], ["数据/训练"]])
@pytest.mark.parametrize("command", ["train", "count", "floor"])
def test_documents_that_could_be_misspelt_names_are_warned_of(command, names, chat):
    assert any(f"No file is called {names[0]!r}" in warning for warning in COMMANDS[command](names, chat).warnings)


@pytest.mark.parametrize("documents", [["The ferry left."], ["F/C=C/F"], ["trian.ne", "A sentence."], ["a.ne"] * 20])
def test_plain_documents_are_not_warned_of(documents):
    assert read(documents)[1].warnings() == []
