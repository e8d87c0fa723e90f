"""Measures where a trained model attends along each marker, and compares that with the marker's diversity."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from cladeweave.alphabet import BASE_INDEX
from cladeweave.arrays import FloatArray, Indices, IntArray, TaxonIds
from cladeweave.core.reference import Reference
from cladeweave.core.table import Cell, Table
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.phylotune.attention_model import AttentionModel
from cladeweave.phylotune.diversity import average_windows, compute_dxy, compute_fst, compute_heterozygosity
from cladeweave.tree_update.classification.calibration import find_genus_rank
from cladeweave.tree_update.reference.progressive_alignment import align_sequences

if TYPE_CHECKING:
    import pandas as pd

# A column is analysed if it has this fraction of the bases of the fullest column.
_MIN_COLUMN_OCCUPANCY = 0.3
_MIN_CORRELATED_WINDOW_COUNT = 3
_NUCLEOTIDE_COUNT = 4
_TABLE_DECIMALS = 6
_CORRELATION_DECIMALS = 4


@dataclass(frozen=True, kw_only=True)
class AttentionSettings:
    """What `compute_attention_profiles` measures.

    Attributes:
        rank: The rank whose taxa are the populations for F_ST and D_XY. None selects the rank above genus.
        max_sequences: The maximum number of sequences to sample from each marker.
        columns: The number of alignment columns in a window.
        seed: The seed of the sampling.
    """

    rank: str | None = None
    max_sequences: int = 1000
    columns: int = 10
    seed: int = 0


@dataclass(frozen=True, eq=False)
class AttentionProfile:
    """Attention and diversity along one marker. Sparse alignment columns are omitted.

    Attributes:
        marker: The marker's name.
        attention: [sequence, column], with NaN at a gap. Uniform attention is 1. Related sequences are adjacent.
        window_starts: [window]. Each window's first column in the full alignment, numbered from 1.
        mean_attention: [window]. The mean over the window's columns and all sequences.
        statistics: Arrays of shape [window] by name: "heterozygosity", "substitution_rate" (only if the reference
            has a tree), "f_st" and "d_xy".
    """

    marker: str
    attention: FloatArray = field(repr=False)
    window_starts: IntArray = field(repr=False)
    mean_attention: FloatArray = field(repr=False)
    statistics: dict[str, FloatArray] = field(repr=False)

    @property
    def sequence_count(self) -> int:
        """The number of sequences that were sampled."""
        return len(self.attention)

    @property
    def correlations(self) -> dict[str, float | None]:
        """The Pearson correlation of `mean_attention` with each statistic, or None where it is undefined."""
        return {name: _correlate(self.mean_attention, values) for name, values in self.statistics.items()}


@dataclass(frozen=True, eq=False)
class AttentionResult:
    """The result of `analyse_attention`.

    Attributes:
        profiles: One profile per marker, in the reference's order.
        population_rank: The rank whose taxa were the populations for F_ST and D_XY.
        window_size: The number of alignment columns in a window.
    """

    profiles: list[AttentionProfile]
    population_rank: str
    window_size: int

    def get_tables(self) -> dict[str, Table]:
        """Return the tables that `to_dataframe` offers, by name."""
        statistic_names = list(self.profiles[0].statistics)
        window_rows: list[list[Cell]] = []
        correlation_rows: list[list[Cell]] = []
        for profile in self.profiles:
            window_values = np.array([profile.mean_attention, *profile.statistics.values()], float).T
            rounded_values = window_values.round(_TABLE_DECIMALS).tolist()
            for start, values in zip(profile.window_starts.tolist(), rounded_values, strict=True):
                window_rows.append([profile.marker, start, *values])
            correlation_rows.append([profile.marker, profile.sequence_count, *profile.correlations.values()])
        return {
            "attention": Table(["marker", "first_column", "attention", *statistic_names], window_rows),
            "correlations": Table(["marker", "sequences", *statistic_names], correlation_rows),
        }

    def to_dataframe(self, table: str = "attention") -> pd.DataFrame:
        """Return a table as a data frame.

        Args:
            table: "attention" has one row per window, with the columns of `attention.tsv`. "correlations" has one row
                per marker, with the Pearson correlation of attention with each statistic.
        """
        tables = self.get_tables()
        if table not in tables:
            raise InputError(f"`table` is {table!r}; choose one of {format_names(tables)}")
        return tables[table].to_dataframe()


def select_population_rank(reference: Reference, rank: str | None) -> str:
    """Return `rank`, or the rank above genus if it is None.

    Raises:
        InputError: The reference has no taxonomy, or no such rank.
    """
    ranks = reference.require_taxa().ranks
    rank = rank or ranks[max(0, find_genus_rank(ranks) - 1)]
    if rank not in ranks:
        raise InputError(
            f"the reference has no rank {rank!r}; "
            f"choose {format_parameter('rank')} from {format_names(ranks, len(ranks))}"
        )
    return rank


def compute_attention_profiles(
    reference: Reference, model: AttentionModel, settings: AttentionSettings
) -> AttentionResult:
    """Return the attention of `model` and the diversity statistics along each marker of `reference`."""
    taxa = reference.require_taxa()
    rank = select_population_rank(reference, settings.rank)
    tip_populations = taxa.taxon_ids[:, taxa.ranks.index(rank)]
    profiles = [
        _compute_profile(reference, marker_index, model, tip_populations, settings)
        for marker_index in range(len(reference.markers))
    ]
    return AttentionResult(profiles, rank, settings.columns)


def _sample_sequences(populations: TaxonIds, is_in_tree_order: bool, settings: AttentionSettings) -> Indices:
    """Return the indices of a random sample of a marker's sequences, with related sequences adjacent."""
    permutation = np.random.default_rng(settings.seed).permutation(len(populations))
    indices = np.sort(permutation[: settings.max_sequences])
    if is_in_tree_order:
        return indices
    return indices[np.argsort(populations[indices], kind="stable")]


def _compute_profile(
    reference: Reference,
    marker_index: int,
    model: AttentionModel,
    tip_populations: TaxonIds,
    settings: AttentionSettings,
) -> AttentionProfile:
    marker = reference.markers[marker_index]
    alignment = marker.alignment or align_sequences(marker.sequences, marker.kmer_index, f"Aligning {marker.name}")
    populations = tip_populations[marker.tip_indices]
    sequence_indices = _sample_sequences(populations, reference.tree is not None, settings).tolist()
    sequences = [marker.sequences[index] for index in sequence_indices]
    sequence_columns = [alignment.columns[marker.sequences.get_slice(index)] for index in sequence_indices]
    occupancy = np.bincount(np.concatenate(sequence_columns), minlength=alignment.width)
    columns = np.flatnonzero(occupancy >= _MIN_COLUMN_OCCUPANCY * occupancy.max())

    population_ids, population_indices = np.unique(populations[sequence_indices], return_inverse=True)
    attention = np.empty((len(sequences), len(columns)), np.float32)
    # The index -1, for a gap or an ambiguous base, selects the extra element of the last axis.
    counts = np.zeros((len(population_ids), len(columns), _NUCLEOTIDE_COUNT + 1))
    for row, base_attention in enumerate(model.compute_attention(sequences, f"Encoding {marker.name}")):
        aligned_attention = np.full(alignment.width, np.nan)
        aligned_attention[sequence_columns[row]] = base_attention
        attention[row] = aligned_attention[columns]
        aligned_bases = np.full(alignment.width, -1)
        aligned_bases[sequence_columns[row]] = BASE_INDEX[sequences[row]]
        counts[population_indices[row], np.arange(len(columns)), aligned_bases[columns]] += 1
    base_counts = counts[..., :_NUCLEOTIDE_COUNT]
    named_population_counts = base_counts[population_ids >= 0]

    window_size = settings.columns
    statistics = {"heterozygosity": average_windows(compute_heterozygosity(base_counts), window_size)}
    if reference.backbone:
        substitution_model = reference.backbone.models[marker_index]
        class_rates = np.append(substitution_model.class_rates, np.nan)  # an unused column has the class -1
        column_rates = class_rates[substitution_model.column_classes[columns]]
        statistics["substitution_rate"] = average_windows(column_rates, window_size)
    statistics["f_st"] = compute_fst(named_population_counts, window_size)
    statistics["d_xy"] = average_windows(compute_dxy(named_population_counts), window_size)
    return AttentionProfile(
        marker=marker.name,
        attention=attention,
        window_starts=columns[::window_size] + 1,
        mean_attention=average_windows(np.nanmean(attention, 0), window_size),
        statistics=statistics,
    )


def _correlate(attention: FloatArray, values: FloatArray) -> float | None:
    series = np.array([attention, values])[:, ~np.isnan(values)]
    if series.shape[1] < _MIN_CORRELATED_WINDOW_COUNT or not np.ptp(series, axis=1).all():
        return None
    return round(float(np.corrcoef(series)[0, 1]), _CORRELATION_DECIMALS)
