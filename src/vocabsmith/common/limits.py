"""What is refused as too large. Each limit is far above real use; `docs/inputs.md` lists them."""

RECORD_BYTES = 128 << 20
SEQUENCE_BYTES = 2**31 - 1  # A chromosome is one record.
TOKENIZER_BYTES = 256 << 20
VOCAB_SIZE = 1 << 24
NESTING = 200
GROWTH = 10_000  # Of a text in a normalizer or a decoder.


def over(limit: int) -> str:
    return f"over the limit of {limit + 1 >> 20:,} MiB"


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(NESTING + 1):
        holders = [one for one in level if isinstance(one, dict | list)]
        if not holders:
            return False
        level = [inner for one in holders for inner in (one.values() if isinstance(one, dict) else one)]
    return True
