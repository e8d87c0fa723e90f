"""What the study's commands print when they finish."""

from pathlib import Path
from typing import TYPE_CHECKING

from cladeweave.cli.terminal import print_message, print_names

if TYPE_CHECKING:
    from cladeweave.io.study_metrics import StudyMetrics


def print_study_summary(metrics: StudyMetrics, output_directory: Path) -> None:
    """Print the main statistics of each analysis in `metrics`, and the path of the page."""
    if "windows" not in metrics:  # a study of genomes has already named these, before embedding
        print_names("Left out (no tip)", metrics["left_out"]["no_tip"])
    for step, reason in metrics.get("skipped", {}).items():
        print_message(f"Skipped {step}: {reason}")
    print_message(f"Analysed {metrics['species']:,} species.")
    if "pairs" in metrics and metrics["pairs"]["sampled"]:
        print_message(f"Correlations use the pairs within a random sample of {metrics['pairs']['species']:,} species.")
    if "layers" in metrics and metrics["layers"]["probed"] > 1:
        print_message(f"The probes are most accurate at layer {metrics['layers']['best']}.")
    if "geodesic" in metrics:
        geodesic = metrics["geodesic"]
        print_message(
            f"Correlation with the tree: cosine Spearman {metrics['cosine']['spearman']:.2f}; "
            f"geodesic Pearson {geodesic['pearson']:.2f} (K = {geodesic['k']}, p = {geodesic['p_value']:.3g})."
        )
    if "subspace" in metrics:
        subspace = metrics["subspace"]
        print_message(
            f"In a subspace of {subspace['dimensions']} dimensions: Pearson {subspace['train_pearson']:.2f} "
            f"between training species, and {subspace['heldout_pearson']:.2f} between held-out species."
        )
    if "composition" in metrics:
        composition = metrics["composition"]
        print_message(f"K-mers predict the {composition['of']} with Pearson {composition['xgboost_pearson']:.2f}.")
    print_message(f"Open {output_directory / 'report.html'}")
