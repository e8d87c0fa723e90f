import numpy as np
import pytest

from cladeweave.core.sequences import AlignedSequence
from cladeweave.tree_update.reference.marker_edits import add_insertion_columns


@pytest.mark.parametrize("seed", range(20))
def test_insertion_columns_preserve_homology_and_order(seed):
    rng = np.random.default_rng(seed)
    base_count = 12
    width = 20
    sequences = []
    for _ in range(5):
        is_inserted = rng.random(base_count) < 0.3
        columns = np.sort(rng.choice(width, base_count, replace=False))
        sequences.append(AlignedSequence(np.ones(base_count), np.where(is_inserted, -1, columns)))

    widened = add_insertion_columns(sequences, width)

    for sequence, new_columns in zip(sequences, widened.base_columns.reshape(-1, base_count), strict=True):
        is_aligned = sequence.columns >= 0
        assert (np.diff([-1, *new_columns, widened.width]) > 0).all()
        assert (new_columns[is_aligned] == widened.column_map[sequence.columns[is_aligned]]).all()
        assert not np.isin(new_columns[~is_aligned], widened.column_map).any()
