"""One lock for the state that other libraries keep for the whole process, since commands may run on several threads.

Hold it around each of these:

- An import from transformers. That package replaces its own module as it loads, and finds its classes lazily, so a
  second thread gets ImportError.
- `warnings.catch_warnings`, or any other switch that is set and later put back. Two threads that overlap would put back
  each other's setting, and leave it for good.
"""

import threading

GLOBAL_STATE = threading.RLock()
