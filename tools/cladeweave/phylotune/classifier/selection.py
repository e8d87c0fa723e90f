"""Selects the classifier for a reference. PyTorch is imported only if the neural classifier is selected."""

from typing import TYPE_CHECKING, Literal

from cladeweave.core.reference import Reference
from cladeweave.errors import InputError, format_parameter
from cladeweave.runtime.extras import require_extra
from cladeweave.tree_update.classification.kmer_classifier import KmerClassifier
from cladeweave.tree_update.classification.protocol import Classifier

if TYPE_CHECKING:
    from cladeweave.phylotune.classifier.model import NeuralClassifier

ClassifierName = Literal["auto", "kmer", "model"]


def select_classifier(
    reference: Reference, classifier: ClassifierName | Classifier, device: str, threads: int
) -> Classifier:
    """Return the classifier that `classifier` names, or `classifier` itself if it is an object.

    Args:
        reference: The reference to classify against.
        classifier: "model" is the reference's trained model and "kmer" is the k-mer classifier. "auto" is the model
            if the reference has one.
        device: Where a neural model runs: "auto", "cpu", "cuda" or "cuda:N".
        threads: The number of CPU threads for a neural model.
    """
    if not isinstance(classifier, str):
        return classifier
    uses_model = classifier == "model" or (classifier == "auto" and reference.model_directory is not None)
    if uses_model and reference.taxa:
        return load_neural_classifier(reference, format_parameter("classifier", "model"), device, threads)
    return KmerClassifier()


def load_neural_classifier(reference: Reference, purpose: str, device: str, threads: int) -> NeuralClassifier:
    """Return the trained model that is stored in `reference`.

    Args:
        reference: A reference that was saved with a trained model.
        purpose: What needs the model, for the error message if there is none.
        device: Where the model runs: "auto", "cpu", "cuda" or "cuda:N".
        threads: The number of CPU threads.
    """
    if reference.model_directory is None:
        raise InputError(f"{purpose} needs a trained model; give a reference that `cladeweave train` wrote")
    require_extra("lm", f"a trained reference, unless with {format_parameter('classifier', 'kmer')},")
    from cladeweave.phylotune.classifier.model import NeuralClassifier

    return NeuralClassifier.load(reference.model_directory, device, threads)
