"""Tests the ranking and the evidence features against plain NumPy."""

import numpy as np
import pytest

from cladeweave.alphabet import encode_sequence
from cladeweave.core.sequences import PackedSequences
from cladeweave.io.reference import read_reference
from cladeweave.kernels.chains import index_seeds
from cladeweave.kernels.comparisons import compare_sequences
from cladeweave.kernels.evidence import Feature
from cladeweave.kernels.kmers import find_distinct_kmers
from cladeweave.kernels.label_votes import find_outvoted_copies
from cladeweave.tree_update.classification.evidence import collect_evidence, get_marker_taxon_ids
from cladeweave.tree_update.search.neighbours import NeighbourSearch, build_kmer_index
from support import generate_dna, mutate_sequence


@pytest.fixture(scope="module")
def reference(reference_directory):
    return read_reference(reference_directory)


@pytest.fixture(params=range(6))
def query_and_mask(request, reference, reference_sequences):
    rng = np.random.default_rng(request.param)
    sequence = rng.choice(list(reference_sequences.values()))
    query = encode_sequence("GATTACA" + mutate_sequence(sequence, 0.03, rng) + "GATTACA")
    return query, rng.random(len(reference.markers[0].sequences)) < 0.8


def compute_expected_similarities(marker, query):
    query_kmers = set(find_distinct_kmers(query, 8))
    similarities = []
    for sequence_index in range(len(marker.sequences)):
        target_kmers = set(find_distinct_kmers(marker.sequences[sequence_index], 8))
        shorter_count = min(len(query_kmers), len(target_kmers))
        scale = np.sqrt((shorter_count + 1) * (len(query_kmers) + 1))
        similarities.append((len(query_kmers & target_kmers) + 1) / scale)
    return np.array(similarities)


def compute_all_distances(marker, query):
    sequences = marker.sequences
    comparisons = compare_sequences(index_seeds(query), sequences.bases, sequences.offsets, np.arange(len(sequences)))
    return comparisons["edit_count"] / comparisons["overlap"]


def test_feature_order_matches_stored_calibrations():
    expected_names = """
        INTERCEPT QUERY_TO_NEAREST QUERY_TO_NON_MEMBER
        QUERY_TO_CLOSE_MEMBER QUERY_TO_MEDIAN_MEMBER QUERY_TO_FAR_MEMBER
        NEAREST_TO_CLOSE_MEMBER NEAREST_TO_MEDIAN_MEMBER NEAREST_TO_FAR_MEMBER NEAREST_TO_NON_MEMBER
        LOG_TAXON_SIZE IS_SINGLETON VOTE_FRACTION LOG_MARGIN LOG_OVERLAP IS_EXACT_MATCH
    """
    assert [(feature.value, feature.name) for feature in Feature] == list(enumerate(expected_names.split()))


def test_hits_are_the_most_similar_sequences_by_distance(reference, query_and_mask):
    query, mask = query_and_mask
    marker = reference.markers[0]
    search = NeighbourSearch(marker.sequences, marker.kmer_index, query)
    hits = search.find_nearest(mask)
    assert search.similarities == pytest.approx(compute_expected_similarities(marker, query), rel=1e-5)
    assert set(hits.sequence_indices) == set(np.argsort(-search.similarities * mask, kind="stable")[:16])
    assert hits.distances.tolist() == sorted(hits.distances)
    expected_distances = compute_all_distances(marker, query)[hits.sequence_indices]
    assert hits.comparisons["edit_count"] / hits.comparisons["overlap"] == pytest.approx(expected_distances)
    # A hit with a shorter overlap is penalised a little.
    assert hits.distances == pytest.approx(expected_distances, rel=0.05)


def test_features_match_their_definitions(reference, query_and_mask):
    query, mask = query_and_mask
    marker = reference.markers[0]
    marker_taxon_ids = get_marker_taxon_ids(marker, reference.taxa)
    search = NeighbourSearch(marker.sequences, marker.kmer_index, query)
    hits = search.find_nearest(mask)
    # The query is second in its batch, after one with a different length and hit count.
    first_search = NeighbourSearch(marker.sequences, marker.kmer_index, marker.sequences[0][:200])
    first_hits = first_search.find_nearest(mask, 5)
    evidence = collect_evidence(marker, marker_taxon_ids, [first_search, search], [first_hits, hits], mask)

    nearest = evidence.nearest_indices[1]
    similarities = compute_expected_similarities(marker, query)
    from_query = compute_all_distances(marker, query)
    from_nearest = compute_all_distances(marker, marker.sequences[nearest])
    overlap = hits.comparisons["overlap"][0]
    for taxon_ids, features in zip(marker_taxon_ids, evidence.features[1], strict=True):
        is_member = taxon_ids == taxon_ids[nearest]
        members = np.flatnonzero(mask & is_member)
        non_members = np.flatnonzero(mask & ~is_member)
        other_members = sorted(set(members) - {nearest}, key=lambda index: (-similarities[index], index)) or [nearest]
        close_non_members = non_members[np.argsort(-similarities[non_members])[:2]]
        expected = {
            Feature.QUERY_TO_NEAREST: hits.distances[0],
            Feature.QUERY_TO_CLOSE_MEMBER: from_query[other_members[0]],
            Feature.NEAREST_TO_CLOSE_MEMBER: from_nearest[other_members[0]],
            Feature.NEAREST_TO_NON_MEMBER: from_nearest[close_non_members].min(),
        }
        if len(other_members) <= 32:  # more are sampled
            median_member = other_members[len(other_members) // 2]
            far_member = other_members[9 * len(other_members) // 10]
            expected[Feature.QUERY_TO_MEDIAN_MEMBER] = from_query[median_member]
            expected[Feature.QUERY_TO_FAR_MEMBER] = from_query[far_member]
            expected[Feature.NEAREST_TO_MEDIAN_MEMBER] = from_nearest[median_member]
            expected[Feature.NEAREST_TO_FAR_MEMBER] = from_nearest[far_member]
        non_member_distances = hits.distances[~is_member[hits.sequence_indices]]
        if len(non_member_distances):
            expected[Feature.QUERY_TO_NON_MEMBER] = non_member_distances[0]
        actual = {feature: np.exp(features[feature]) - (1 / overlap + 0.001) for feature in expected}
        assert actual == pytest.approx(expected, abs=1e-6)

        assert features[Feature.INTERCEPT] == 1
        assert features[Feature.LOG_TAXON_SIZE] == np.log(len(members))
        assert features[Feature.IS_SINGLETON] == (len(members) == 1)
        assert features[Feature.LOG_OVERLAP] == pytest.approx(np.log(overlap))
        assert features[Feature.IS_EXACT_MATCH] == 0
        assert (features[Feature.VOTE_FRACTION] == 1) == (len(non_member_distances) == 0)


@pytest.mark.parametrize("seed", range(20))
def test_label_vote_matches_its_definition(seed):
    rng = np.random.default_rng(seed)
    sequence = generate_dna(200, rng)
    is_copy = rng.random(30) < 0.6
    mask = rng.random(30) < 0.8
    is_copy[0] = mask[0] = True
    texts = [sequence if is_identical else mutate_sequence(sequence, 0.1, rng) for is_identical in is_copy]
    sequences = PackedSequences.pack([encode_sequence(text) for text in texts])
    taxon_ids = rng.choice(np.arange(-1, 3, dtype=np.int32), (3, 30), p=[0.1, 0.7, 0.1, 0.1])
    search = NeighbourSearch(sequences, build_kmer_index(sequences), sequences[0])
    hits = search.find_nearest(mask)
    arguments = (search.similarities, sequences.bases, sequences.offsets, taxon_ids, mask)
    copies, ranks = find_outvoted_copies(0, hits.sequence_indices, hits.comparisons, *arguments)

    expected = {}
    for rank, rank_ids in enumerate(taxon_ids):
        voters = [index for index in np.flatnonzero(is_copy & mask & (rank_ids >= 0)) if index not in expected]
        minority = [index for index in voters if rank_ids[index] != np.bincount(rank_ids[voters]).argmax()]
        if len(minority) > len(voters) / 4:
            break
        expected |= dict.fromkeys(minority, rank)
    assert {copy: rank for copy, rank in zip(copies, ranks, strict=True) if rank >= 0} == expected
