import importlib
import pickle
import re
from pathlib import Path

from support import prose

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.tokenizer.hub import Unavailable


def every_error_class():
    package = Path(vocabsmith.__file__).parent
    for path in package.rglob("*.py"):
        if re.search(r"^class \w+\((\w+Error|Unavailable)\)", path.read_text("utf-8"), re.MULTILINE):
            importlib.import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))
    classes = [VocabsmithError]
    for error_class in classes:
        classes += error_class.__subclasses__()
    return [error_class for error_class in classes if error_class.__module__.startswith("vocabsmith.")]


def test_every_error_crosses_to_another_process_with_its_result():
    result = vocabsmith.floor({"text": prose(5)})
    classes = every_error_class()
    assert len(classes) >= 3
    for error_class in classes:
        error = Unavailable("gated", "the message") if error_class is Unavailable else error_class("the message")
        error.result = result
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), copy.result, vars(copy)) == (error_class, "the message", result, vars(error))
