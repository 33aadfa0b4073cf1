"""`python -m vocabsmith`."""

from vocabsmith.cli import main

main()
