import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import krein

KINDS = [
    krein.PseudoEuclideanEmbedding,
    krein.PrototypeSelector,
    krein.DipoleClassifier,
    krein.DipoleRegressor,
    krein.NearestNeighborClassifier,
    krein.ParzenClassifier,
    krein.NearestMeanClassifier,
]
VARIANTS = [
    krein.PrototypeSelector(method="forward"),
    krein.DipoleClassifier("logistic", "flip", C=1.0, beta=0.1),
    krein.DipoleClassifier("hinge", "flip", C=1.0, beta=0.1),
]


def expected_failures(estimator):
    if estimator.metric == "precomputed" and isinstance(estimator, krein.DipoleClassifier):
        names = (
            "classifiers_one_label_sample_weights",
            "class_weight_classifiers",
            "decision_proba_consistency",
        )
        return {f"check_{name}": "its input is no matrix of dissimilarities" for name in names}
    if getattr(estimator, "loss", None) != "hinge":
        return {}
    cause = "probabilities are calibrated on folds, which copies of an object fall into differently"
    return {
        f"check_sample_weight_equivalence_on_{form}_data": cause for form in ("dense", "sparse")
    }


# The checks use so few objects that some results are smaller than asked for.
@pytest.mark.filterwarnings("ignore::krein.KreinWarning")
@parametrize_with_checks(
    [kind(metric=metric) for kind in KINDS for metric in ("euclidean", "precomputed")] + VARIANTS,
    expected_failed_checks=expected_failures,
)
def test_the_scikit_learn_contract(estimator, check):
    check(estimator)
