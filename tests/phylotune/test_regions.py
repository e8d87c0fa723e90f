import numpy as np
import pytest

from cladeweave.alphabet import encode_sequence
from cladeweave.core.clade import Clade
from cladeweave.core.sequences import AlignedSequence
from cladeweave.phylotune.regions import assign_parts, count_votes, select_regions
from cladeweave.phylotune.settings import RebuildSettings
from support import generate_dna, mutate_sequence


class RisingAttentionModel:
    """An `AttentionModel` whose attention increases along each sequence."""

    def compute_attention(self, sequences, label=None):
        return [np.arange(len(bases)) for bases in sequences]


def create_gapless_sequence(sequence, first_column=0):
    return AlignedSequence(encode_sequence(sequence), np.arange(first_column, first_column + len(sequence)))


def test_votes_select_parts_and_mean_breaks_ties():
    scores = np.array([[9, 0, 0], [1, 2, 0], [1, 2, 0]], float)
    assert count_votes(scores, 1).selected_parts.tolist() == [1]
    assert count_votes(scores[:2], 1).selected_parts.tolist() == [0]
    assert count_votes(np.array([[np.nan, np.nan, 1], [3, 2, 1]]), 2).votes.tolist() == [1, 1, 1]


def test_parts_are_equal_and_homologous_in_fragments():
    fragment = create_gapless_sequence("G" * 40, first_column=50)
    part_indices = assign_parts([create_gapless_sequence("A" * 90), create_gapless_sequence("C" * 90), fragment], 3)
    assert np.bincount(part_indices[0]).tolist() == [30, 30, 30]
    assert np.bincount(part_indices[2]).tolist() == [0, 10, 30]


@pytest.mark.parametrize(("criterion", "expected_part"), [("high", 3), ("low", 1), ("variable", 2)])
def test_criterion_selects_expected_part(rng, criterion, expected_part):
    head, middle, tail = (generate_dna(100, rng) for _ in range(3))
    sequences = {name: create_gapless_sequence(head + mutate_sequence(middle, 0.2, rng) + tail) for name in "abcqo"}
    sequences["fragment"] = create_gapless_sequence(middle[:50], first_column=100)
    clade = Clade(
        name="clade1",
        reference_fingerprint=None,
        node=1,
        taxon_names=[],
        sample_ids=["q"],
        outgroup="o",
        sequences={"marker": sequences},
    )

    trimmed_clade, votes = select_regions(clade, RebuildSettings(regions=criterion), RisingAttentionModel())

    assert trimmed_clade.regions == {"marker": [expected_part]}
    assert [vote.part for vote in votes if vote.is_kept] == [expected_part]
    expected_columns = list(range(100 * (expected_part - 1), 100 * expected_part))
    assert trimmed_clade.sequences["marker"]["o"].columns.tolist() == expected_columns
    assert ("fragment" in trimmed_clade.sequences["marker"]) == (criterion == "variable")
