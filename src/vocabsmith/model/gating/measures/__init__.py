"""The measures of `gate`. Each is applied to each set of texts, and gives one check.

A new measure is a subclass of `Measurement` in a file of its own, and a line in MEASURES. `gate` then runs both models
through it, counts its verdict, and warns if its texts are too few or are not held out.
"""

from vocabsmith.model.gating.measures.continuation import Continuations
from vocabsmith.model.gating.measures.measurement import Measurement
from vocabsmith.model.gating.measures.whole import WholeTexts

MEASURES: tuple[type[Measurement], ...] = (  # In the order of the checks.
    WholeTexts,
    Continuations,
)
