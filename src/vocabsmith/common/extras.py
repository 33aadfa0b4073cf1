"""Libraries that only some commands need."""

import importlib.util

from vocabsmith.common.errors import VocabsmithError

_MODULES = {
    "model": ("torch", "accelerate", "gguf", "sklearn", "scipy", "sacrebleu"),
    "code": ("evalplus",),
    "chem": ("rdkit",),
    "ray": ("ray",),
}


def require(extra: str, purpose: str) -> None:
    if missing := [module for module in _MODULES[extra] if importlib.util.find_spec(module) is None]:
        raise VocabsmithError(f'{purpose} needs {missing[0]}. In the vocabsmith folder, run: pip install ".[{extra}]"')
