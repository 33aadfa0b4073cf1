"""Find the view of a result."""

import importlib

from vocabsmith.common.results import Result
from vocabsmith.report.blocks import View

# Any other kind of result has a module of its own name.
_MODULE_OF_KIND = {"resize": "train", "study_pair": "mixture", "study_mixture": "mixture"}


def view_of(result: Result) -> View:
    """Lay a result out with the `view` function of its module. Only that module is imported."""
    module_name = _MODULE_OF_KIND.get(result.kind, result.kind)
    view: View = importlib.import_module(f"vocabsmith.report.{module_name}").view(result)
    return view
