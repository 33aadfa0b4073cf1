"""`extend`."""

from vocabsmith.cli.common import command, run
from vocabsmith.languages.extension.options import ExtendOptions


@command(ExtendOptions)
def extend(options: ExtendOptions, as_json: bool) -> None:
    """Mend a shipped tokenizer for a language, keeping its ids."""
    run("extend", options, as_json=as_json)
