"""Measures screening on real sequences with added faults: foreign ends, chimeras, mix-ups and distant queries."""

import subprocess
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cladeweave as cw
from cladeweave.io.taxonomy import read_taxonomy
from classification import DATASETS, select_held_out_names, truncate_to_genus
from input_files import FERN_DATASET, get_dataset_directory, read_sequences_by_id, reset_directory, write_fasta
from measure import print_table
from sintax import Lineage

_QUERY_COUNT = 200
_AMPLICON_LENGTH = 400
_NEXTERA_ADAPTERS = ("TCGTCGGCAGCGTCAGATGTGTATAAGAGACAG", "CTGTCTCTTATACACATCTCCGAGCCCACGAGAC")
_GENUS_COUNT = 8
_MIN_GENUS_SIZE = 12
_MEMBER_FRACTION = 0.25
_THREADS = 2

type Outcomes = dict[str, list[bool]]
"""For each row of the table, whether its event occurred for each query."""


class Split(NamedTuple):
    """A dataset's sequences of one marker, divided into a reference and queries."""

    taxonomy: cw.Taxonomy
    lineages: Mapping[str, Lineage]
    reference_sequences: dict[str, str]
    queries: dict[str, str]

    def get_family(self, name: str) -> str:
        """Return the family of a sequence."""
        return self.lineages[name][self.taxonomy.ranks.index("family")]


def split_dataset(directory: Path, marker: str, rng: np.random.Generator) -> Split:
    """Hold out single sequences, genera and families, as the benchmark of taxon calls does."""
    taxonomy = read_taxonomy(directory / "taxonomy.tsv")
    all_lineages = truncate_to_genus(taxonomy)
    sequences = read_sequences_by_id(directory / f"{marker}.fasta.gz")
    sequences = {name: sequence.replace("-", "") for name, sequence in sequences.items()}
    lineages = {name: all_lineages[name] for name in sequences}
    held_out = select_held_out_names(lineages, taxonomy.ranks, rng)
    reference_sequences = {name: sequence for name, sequence in sequences.items() if name not in held_out}
    return Split(taxonomy, lineages, reference_sequences, {name: sequences[name] for name in sorted(held_out)})


def classify(reference: cw.Reference, queries: Mapping[str, str]) -> list[cw.Call]:
    """Return the default calls for `queries`, in order."""
    return cw.classify_sequences(reference, queries, threads=_THREADS).calls


def get_genus(call: cw.Call, ranks: Sequence[str]) -> str:
    """Return the assigned genus, or an empty string."""
    return "".join(call.lineage.split(";")[ranks.index("genus") :][:1])


def draw_pairs(split: Split, names: Sequence[str], rng: np.random.Generator) -> list[tuple[str, str]]:
    """Return random pairs of `names` that belong to two families of the reference."""
    known_families = {split.get_family(name) for name in split.reference_sequences} - {""}
    names = [name for name in names if split.get_family(name) in known_families]
    pairs: list[tuple[str, str]] = []
    while len(pairs) < _QUERY_COUNT:
        first, second = map(str, rng.choice(names, 2))
        if split.get_family(first) != split.get_family(second):
            pairs.append((first, second))
    return pairs


def measure_foreign_ends(split: Split, reference: cw.Reference, rng: np.random.Generator) -> Outcomes:
    """Compare the genus calls of amplicons with and without adapters or random ends."""
    amplicons = {}
    for name in rng.permutation(list(split.queries))[:_QUERY_COUNT].tolist():
        start = max(0, (len(split.queries[name]) - _AMPLICON_LENGTH) // 2)
        amplicons[name] = split.queries[name][start : start + _AMPLICON_LENGTH]
    extended = {}
    for index, (name, amplicon) in enumerate(amplicons.items()):
        random_ends = ["".join(rng.choice(list("ACGT"), rng.integers(15, 60))) for _ in range(2)]
        prefix, suffix = _NEXTERA_ADAPTERS if index % 2 else random_ends
        extended[name] = prefix + amplicon + suffix
    pairs = zip(classify(reference, amplicons), classify(reference, extended), strict=True)
    changes = [get_genus(clean, reference.ranks) != get_genus(call, reference.ranks) for clean, call in pairs]
    return {"Genus calls changed by foreign ends": changes}


def make_chimeras(split: Split, rng: np.random.Generator) -> dict[str, str]:
    """Join held-out sequences of two families, at a breakpoint in the middle half of the sequences."""
    min_length = 0.9 * np.median([len(sequence) for sequence in split.queries.values()])
    names = [name for name, sequence in split.queries.items() if len(sequence) >= min_length]
    chimeras = {}
    for index, pair in enumerate(draw_pairs(split, names, rng)):
        left, right = (split.queries[name] for name in pair)
        left_end, right_start = _find_crossover(left, right, rng.uniform(0.25, 0.75))
        chimeras[f"chimera{index}"] = left[:left_end] + right[right_start:]
    return chimeras


def _find_crossover(left: str, right: str, fraction: float) -> tuple[int, int]:
    """Return the positions of the shared 10-mer nearest to `fraction` of `left`, as a polymerase switches at one."""
    target = int(fraction * len(left))
    for position in sorted(range(len(left) // 4, 3 * len(left) // 4), key=lambda position: abs(position - target)):
        kmer = left[position : position + 10]
        if right.count(kmer) == 1 and abs(right.index(kmer) - position) < len(left) // 8:
            return position, right.index(kmer)
    return target, int(fraction * len(right))


def measure_chimeras(split: Split, reference: cw.Reference, rng: np.random.Generator, directory: Path) -> Outcomes:
    """Screen chimeras and clean queries, and give UCHIME the threshold at which it flags as many clean queries."""
    chimeras = make_chimeras(split, rng)
    clean_calls = classify(reference, split.queries)
    write_fasta(directory / "reference.fasta", split.reference_sequences.items())
    write_fasta(directory / "queries.fasta", (split.queries | chimeras).items())
    command = "vsearch --uchime_ref queries.fasta --db reference.fasta --uchimeout scores.tsv --quiet --threads 2"
    subprocess.run(command.split(), cwd=directory, check=True)
    rows = [line.split("\t") for line in (directory / "scores.tsv").read_text().splitlines()]
    scores = {row[1]: float(row[0]) for row in rows}
    false_count = sum("chimera" in call.flags for call in clean_calls)
    threshold = sorted((scores[name] for name in split.queries), reverse=True)[false_count]
    return {
        "Chimeras flagged": ["chimera" in call.flags for call in classify(reference, chimeras)],
        "Chimeras flagged by UCHIME at the same false rate": [scores[name] > threshold for name in chimeras],
        "Clean queries rejected": [not call.is_accepted for call in clean_calls],
        "Clean queries with `chimera`": ["chimera" in call.flags for call in clean_calls],
        "Clean queries with `outside_reference`": ["outside_reference" in call.flags for call in clean_calls],
    }


def measure_copies(split: Split, reference: cw.Reference, rng: np.random.Generator) -> Outcomes:
    """Classify exact copies of reference sequences."""
    names = rng.permutation(list(split.reference_sequences))[:_QUERY_COUNT].tolist()
    calls = classify(reference, {name: split.reference_sequences[name] for name in names})
    return {"Exact copies called novel": [bool(call.novel_rank) for call in calls]}


def measure_single_genus(split: Split, rng: np.random.Generator) -> Outcomes:
    """Build references of one genus, and classify held-out members and sequences of other families."""
    sequences = split.reference_sequences
    genus_sizes = Counter(split.lineages[name] for name in sequences if split.lineages[name][-1])
    genera = [genus for genus, size in genus_sizes.items() if size >= _MIN_GENUS_SIZE]
    member_outcomes = []
    outsider_outcomes = []
    for genus_index in rng.permutation(len(genera))[:_GENUS_COUNT]:
        genus = genera[genus_index]
        names = rng.permutation([name for name in sequences if split.lineages[name] == genus]).tolist()
        member_count = int(_MEMBER_FRACTION * len(names))
        markers = {"marker": {name: sequences[name] for name in names[member_count:]}}
        reference = cw.build_reference(markers, taxonomy=split.taxonomy)
        others = [name for name in sequences if split.get_family(name) not in ("", split.get_family(names[0]))]
        queries = names[:member_count] + rng.permutation(others)[: _QUERY_COUNT // 2].tolist()
        calls = classify(reference, {name: sequences[name] for name in queries})
        has_genus = [get_genus(call, reference.ranks) == genus[-1] for call in calls]
        member_outcomes += has_genus[:member_count]
        outsider_outcomes += has_genus[member_count:]
    return {
        "Other families given a one-genus reference's genus": outsider_outcomes,
        "True members that keep it": member_outcomes,
    }


def measure_mix_ups(directory: Path, split: Split, rng: np.random.Generator) -> Outcomes:
    """Screen samples with rbcL and atpB from two families, and clean samples with both markers."""
    atpb = {name: row.replace("-", "") for name, row in read_sequences_by_id(directory / "atpB.fasta.gz").items()}
    markers = {
        "rbcL": split.reference_sequences,
        "atpB": {name: sequence for name, sequence in atpb.items() if name not in split.queries},
    }
    reference = cw.build_reference(markers, taxonomy=split.taxonomy)
    names = [name for name in split.queries if name in atpb]

    def classify_pairs(pairs: Sequence[tuple[str, str]]) -> list[cw.Call]:
        queries = {}
        for index, (first, second) in enumerate(pairs):
            queries[f"{index}.rbcL"] = split.queries[first]
            queries[f"{index}.atpB"] = atpb[second]
        sample_table = {record_id: record_id.partition(".")[0] for record_id in queries}
        return cw.classify_sequences(reference, queries, sample_table=sample_table, threads=_THREADS).calls

    mixed_calls = classify_pairs(draw_pairs(split, names, rng))
    clean_calls = classify_pairs([(name, name) for name in names])
    return {
        "Mixed-up samples flagged": ["marker_conflict" in call.flags for call in mixed_calls],
        "Mixed-up samples rejected": [not call.is_accepted for call in mixed_calls],
        "Clean two-marker samples with `marker_conflict`": ["marker_conflict" in call.flags for call in clean_calls],
        "Clean two-marker samples rejected": [not call.is_accepted for call in clean_calls],
    }


def run_benchmark(data_directory: Path, work_directory: Path, seeds: Sequence[int]) -> None:
    """Print the rate of each event, pooled over `seeds`."""
    outcomes: dict[str, Outcomes] = defaultdict(lambda: defaultdict(list))
    directory = work_directory / "screening"
    reset_directory(directory)
    for label, (dataset, marker) in DATASETS.items():
        dataset_directory = get_dataset_directory(data_directory, dataset)
        for seed in seeds:
            rng = np.random.default_rng(seed)
            split = split_dataset(dataset_directory, marker, rng)
            reference = cw.build_reference(
                {marker: split.reference_sequences}, taxonomy=split.taxonomy, threads=_THREADS
            )
            results = measure_single_genus(split, rng) | measure_foreign_ends(split, reference, rng)
            results |= measure_chimeras(split, reference, rng, directory) | measure_copies(split, reference, rng)
            if dataset == FERN_DATASET:
                results |= measure_mix_ups(dataset_directory, split, rng)
            for test, events in results.items():
                outcomes[test][label] += events
    rows = [[test, *(_format_rate(events[label]) for label in DATASETS)] for test, events in outcomes.items()]
    print("### Screening\n")
    print_table(["Test", *DATASETS], rows)


def _format_rate(events: Sequence[bool]) -> str:
    return f"{np.mean(events):.1%} of {len(events):,}" if events else ""
