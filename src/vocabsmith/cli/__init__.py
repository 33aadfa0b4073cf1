"""The command line: arguments in, one call, a view out. Nothing heavy is imported before a command runs."""

import gc
import os
import sys

import click

from vocabsmith import team
from vocabsmith.cli import auditing, extension, mining, model, serving, studies, training
from vocabsmith.cli.common import InOrder
from vocabsmith.errors import VocabsmithError
from vocabsmith.printable import printable
from vocabsmith.version import __version__

_INTERRUPTED = 130
_RUN_MODELS = {"adapt", "gate", "abtest", "profile", "study"}


@click.group(
    cls=InOrder,
    commands=[
        training.train,
        training.resize,
        auditing.floor,
        auditing.audit,
        auditing.show,
        auditing.census,
        extension.extend,
        mining.mine,
        mining.replay,
        serving.profile,
        model.adapt,
        model.gate,
        serving.abtest,
        studies.study,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def commands() -> None:
    """Train, audit, mend and mine tokenizers, and test the result on a model."""


def main() -> None:
    # Short runs are mostly start-up. NumPy's BLAS threads, which we never use, and the collector both slow that down.
    if not _RUN_MODELS.intersection(sys.argv[1:2]):  # Some builds of torch and llama.cpp multiply with OpenBLAS.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if not team.is_first() and {"adapt", "study"}.intersection(sys.argv[1:2]):  # Under a launcher, one process speaks.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        sys.exit(commands(prog_name="vocabsmith", standalone_mode=False))
    except VocabsmithError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"error: {printable(str(error))}. Check the disk and the paths.", file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the last flush would fail too.
        sys.exit(2)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except click.Abort:
        sys.exit(_INTERRUPTED)
    finally:
        gc.freeze()  # Spares the collector a last walk over every module.
