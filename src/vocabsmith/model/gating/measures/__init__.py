"""The measures of `gate`. Each gives one check for each set of texts that it applies to.

A new measure is a subclass of `Measurement` in a file of its own, and a line in MEASURES. `gate` then runs both models
through it, counts its verdict, and does not let it pass on texts that are not held out, or that hold no new token.
"""

from vocabsmith.model.gating.measures.continuation import Continuations
from vocabsmith.model.gating.measures.measurement import Measurement
from vocabsmith.model.gating.measures.readback.measure import Readback
from vocabsmith.model.gating.measures.reply.measure import Replies
from vocabsmith.model.gating.measures.whole import WholeTexts

MEASURES: tuple[type[Measurement], ...] = (  # In the order of the checks.
    WholeTexts,
    Continuations,
    Readback,
    Replies,
)
