"""Correlates principal components with GC content and codons, and predicts them from k-mers."""

from collections.abc import Sequence

from cladeweave.arrays import FloatArray
from cladeweave.core.matrix import LabelledMatrix
from cladeweave.encoders.kmer import list_kmers
from cladeweave.errors import format_parameter
from cladeweave.study.analyses.results import ComponentSummary, CompositionResult
from cladeweave.study.composition import compute_principal_components, correlate_columns, predict_out_of_fold
from cladeweave.study.dataset import StudyDataset
from cladeweave.study.holdouts import FOLD_COUNT
from cladeweave.study.pairs import compute_pearson, subsample_species
from cladeweave.study.scores import DECIMALS, round_score
from cladeweave.study.settings import AnalysisNotPossibleError, AnalysisSettings
from cladeweave.study.windows import compute_gc_content

_MIN_SPECIES = 2 * FOLD_COUNT
_MIN_CODON_SPECIES = 3


def analyse_composition(dataset: StudyDataset, settings: AnalysisSettings) -> CompositionResult:
    """Analyse the principal components of the subspace or, without a map, of the embeddings.

    Raises:
        AnalysisNotPossibleError: The genomes' composition was not given, or there are too few species.
    """
    tables = dataset.inputs.windows
    if not tables:
        raise AnalysisNotPossibleError(f"composition needs the genomes' tables; give {format_parameter('windows')}")
    if len(dataset.ids) < _MIN_SPECIES:
        raise AnalysisNotPossibleError(f"cross-validation needs {_MIN_SPECIES} species; give more")
    coordinates = dataset.project_embeddings()
    vectors = dataset.embeddings.values if coordinates is None else coordinates
    species = subsample_species(len(dataset.ids), settings.seed)
    components = compute_principal_components(vectors[species])
    scores = components.scores

    kmer_frequencies = dataset.select_species(tables.kmers, "windows")[species]
    gc_content = compute_gc_content(kmer_frequencies)
    gc_pearsons = correlate_columns(scores, gc_content[:, None])[:, 0].round(DECIMALS).tolist()
    species_ids = [dataset.ids[index] for index in species]
    codon_pearsons, codon_species_count = _correlate_codons(scores, species_ids, tables.codons)
    predictions = predict_out_of_fold(kmer_frequencies, scores, settings.seed, dataset.threads)
    unexplained_fraction = ((scores - predictions) ** 2).sum() / ((scores**2).sum() or 1)

    summaries = [
        ComponentSummary(
            name=f"PC{index + 1}",
            variance_fraction=round_score(components.variance_fractions[index]),
            gc_pearson=gc_pearsons[index],
            codon_pearsons=codon_pearsons[index],
            prediction_pearson=round_score(compute_pearson(scores[:, index], predictions[:, index])),
        )
        for index in range(scores.shape[1])
    ]
    return CompositionResult(
        is_of_subspace=coordinates is not None,
        components=summaries,
        prediction_pearson=round_score(compute_pearson(scores, predictions)),
        prediction_r2=round_score(1 - unexplained_fraction),
        species=species,
        codon_species_count=codon_species_count,
        gc_content=gc_content,
        scores=scores.copy(),  # a view would keep all components in memory
        predictions=predictions,
    )


def _correlate_codons(
    scores: FloatArray, species_ids: Sequence[str], codons: LabelledMatrix | None
) -> tuple[list[dict[str, float]], int]:
    """Return each component's correlation with each codon, and the number of species that have codons."""
    ids_with_codons = set(codons.ids if codons else ())
    rows = [row for row, species_id in enumerate(species_ids) if species_id in ids_with_codons]
    if not codons or len(rows) < _MIN_CODON_SPECIES:
        return [{} for _ in range(scores.shape[1])], len(rows)
    frequencies = codons.select([species_ids[row] for row in rows]).values
    correlations = correlate_columns(scores[rows], frequencies).round(DECIMALS).tolist()
    return [dict(zip(list_kmers(3), pearsons, strict=True)) for pearsons in correlations], len(rows)
