"""Find the view of a result."""

import importlib

from vocabsmith.common.results import Result
from vocabsmith.report.blocks import View

_MODULES = {
    "resize": "train",
    "study_pair": "mixture",
    "study_mixture": "mixture",
}  # Any other kind has a module of its own name.


def view_of(result: Result) -> View:
    module = importlib.import_module(f"vocabsmith.report.{_MODULES.get(result.kind, result.kind)}")
    view: View = module.view(result)
    return view
