"""One text under a tokenizer, before and after it is mended."""

import itertools
from collections.abc import Iterable

from vocabsmith.inputs.batch import Batch
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.languages.auditing.texts import Column, Sizes
from vocabsmith.languages.extension.result import TextChange
from vocabsmith.metrics.intervals import ratio, ratio_interval
from vocabsmith.tokenizer.loaded import JsonTokenizer

_OPENING_BYTES = 50_000


def first_lines(corpus: Corpus) -> Batch:
    documents = [one[:_OPENING_BYTES].decode(errors="ignore").encode() for one in corpus.opening(_OPENING_BYTES)]
    sizes = itertools.accumulate(map(len, documents), initial=0)
    return Batch.of([one for one, before in zip(documents, sizes, strict=False) if before < _OPENING_BYTES])


def compare(
    name: str, role: str, batches: Iterable[Batch], base: JsonTokenizer, mended: JsonTokenizer, seed: int
) -> TextChange:
    sizes, changed = Sizes(), 0
    old, old_floor, new, new_floor = columns = [Column() for _ in range(4)]
    for batch in batches:
        documents = sizes.add(batch)
        (old_ids, old_cuts), (new_ids, new_cuts) = base.encode(documents), mended.encode(documents)
        for column, values in zip(
            columns, (list(map(len, old_ids)), old_cuts, list(map(len, new_ids)), new_cuts), strict=True
        ):
            column.add(values)
        changed += sum(one != other for one, other in zip(old_ids, new_ids, strict=True))
    units = sizes.extent.units(per := sizes.extent.per)
    return TextChange(
        name=name,
        role=role,
        per=per,
        fertility_before=old.total / units,
        fertility_after=new.total / units,
        floor_before=old_floor.total / units,
        floor_after=new_floor.total / units,
        change=ratio(new.total - old.total, old.total),
        change_interval=ratio_interval(new.values - old.values, old.values, seed),
        documents=len(old.values),
        changed_documents=changed,
    )
