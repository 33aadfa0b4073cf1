"""Import this before SGLang, which imports torchvision for models that see images. No cache uses it."""

import sys
from unittest.mock import MagicMock

from transformers.utils import is_torchvision_available

if not is_torchvision_available():  # transformers keeps this answer.
    for name in ("", ".transforms", ".transforms.functional", ".transforms.v2", ".io"):
        sys.modules[f"torchvision{name}"] = MagicMock()
