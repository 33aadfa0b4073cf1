import pytest

from vocabsmith.traffic.logs.model import BadRecord
from vocabsmith.traffic.logs.times import time_of


@pytest.mark.parametrize(
    "spelling",
    [
        1763506506000,
        20251118225506,
        "2025/11/18 22:55:06",
        "2025-11-18 23:55:06 +0100",
        "Nov 18, 2025 10:55:06 PM",
        "Tue, 18 Nov 2025 22:55:06 GMT",
        "18/Nov/2025:22:55:06 +0000",
        "11/18/2025 22:55:06",
        "18.11.2025 22:55:06",
    ],
)
def test_one_moment_in_many_spellings(spelling):
    assert time_of({"time": spelling}) == 1763506506


@pytest.mark.parametrize("spelling", ["01/02/2025 10:00", "18 Nov 2025 22:55:06 XYT", "22:55", "Nov 18", "soon", [1]])
def test_a_time_that_would_have_to_be_guessed_is_refused(spelling):
    with pytest.raises(BadRecord):
        time_of({"time": spelling})
