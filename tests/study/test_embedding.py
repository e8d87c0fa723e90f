import numpy as np
import pytest

from cladeweave.study.embedding import cut_windows


@pytest.mark.parametrize(
    ("length", "expected"), [(5, [[0, 1, 2], [2, 3, 4]]), (6, [[0, 1, 2], [3, 4, 5]]), (2, [[0, 1]]), (0, [])]
)
def test_windows_cover_full_record(length, expected):
    assert [window.tolist() for window in cut_windows(np.arange(length), 3)] == expected
