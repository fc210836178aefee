"""A run's summary in words, for the terminal, the report and Prefect's artifacts."""

from typing import Any

Summary = dict[str, Any]

# The least negative eigen-fraction that earns each description.
_DEGREES = {0.15: "strongly", 0.03: "moderately", 0.0: "slightly"}


def verdict(summary: Summary) -> list[str]:
    """How non-Euclidean the data is, whether that helps, and how well the model does."""
    sentences = [_how_non_euclidean(summary["diagnosis"])]
    if summary["task"] is None:
        return [*sentences, "The input has no labels, so no model was trained."]
    if (trial := summary["negative_axes"]) and summary["diagnosis"]["nef"]:
        sentences.append(
            "The negative axes {}: on a sample, a linear rule errs {error_with:.3g} with them and "
            "{error_without:.3g} without.".format(
                "help" if trial["help"] else "bring no clear gain", **trial
            )
        )
    if not summary["n_test"]:
        return [*sentences, "No object was held out, so the error is not measured."]
    return [
        *sentences,
        "On {n_test:,} unseen objects the model's {error} is {test_error:.4g}; that of {baseline} "
        "is {baseline_error:.4g}.".format(**summary),
    ]


def run_rows(summary: Summary) -> dict[str, str]:
    landmarks = f", {summary['n_landmarks']:,} landmarks" if summary["n_landmarks"] else ""
    diagnosis = summary["diagnosis"]
    rows = {
        "Matrix": f"{summary['n_objects']:,} objects under {summary['measure']}{landmarks}",
        "Diagnosis": f"negative eigen-fraction {diagnosis['nef'] or 0:.3g}{_among(diagnosis)}",
        "Embedding": embedding_words(summary["embedding"]),
        "Prototypes": f"{summary['n_prototypes']:,}",
    }
    if summary["task"] is None:
        return rows | {"Model": "none, as the input has no labels"}
    return rows | training_rows(summary)


def embedding_words(embedding: Summary) -> str:
    error = "" if embedding["solver"] == "exact" else f", relative error {embedding['error']:.2g}"
    axes = "{} positive and {} negative axes".format(*embedding["signature"])
    return f"{axes} ({embedding['solver']} solver{error})"


def training_rows(summary: Summary) -> dict[str, str]:
    tested = "{test_error:.4g} on {n_test:,} objects ({baseline}: {baseline_error:.4g})"
    rows = {
        "Task": "{task}: {task_reason}",
        "Model": "{loss} loss, {regularizer} regularizer, C={C:.3g}, beta={beta:.3g}",
        "Test error": tested if summary["n_test"] else "not measured, as no object was held out",
    }
    if summary["n_test"] and summary["task"] == "regression":
        rows["Test error"] += ", as {error}"
    return {name: text.format(**summary) for name, text in rows.items()}


def update_rows(outcome: Summary) -> dict[str, str]:
    judged = "it errs {candidate_error:.4g} on {n_judging:,} new objects"
    if outcome.get("current_error") is not None:
        judged += ", and the one before it {current_error:.4g}"
    reasons = {
        "waiting": ": {new_labels:,} new labelled objects are too few to judge one by",
        "published": f": {judged}" if "candidate_error" in outcome else "",
        "rejected": f": {judged}",
    }
    rows = {
        "New objects": f"{outcome['new_objects']:,}",
        "New landmarks": outcome.get("new_landmarks") and f"{outcome['new_landmarks']:,}",
        "Predictions": outcome.get("predictions"),
        "Model": outcome["model"] + reasons.get(outcome["model"], "").format(**outcome),
        "Warnings": " ".join(outcome["warnings"]),
    }
    return {name: text for name, text in rows.items() if text}


def _how_non_euclidean(diagnosis: Summary) -> str:
    nef, broken = diagnosis["nef"], diagnosis["non_metric_fraction"]
    if nef is None:
        return "The dissimilarities are asymmetric, so they have no spectrum to judge them by."
    if not nef:
        return f"The dissimilarities are Euclidean{_among(diagnosis)}."
    degree = next(word for least, word in _DEGREES.items() if nef >= least)
    triples = f"{100 * broken:.2g}% of triples break" if broken else "no triple breaks"
    return (
        f"The dissimilarities are {degree} non-Euclidean: negative axes hold {100 * nef:.3g}% of "
        f"the spectrum{_among(diagnosis)}, and {triples} the triangle inequality."
    )


def _among(diagnosis: Summary) -> str:
    if diagnosis["n_examined"] == diagnosis["n_objects"]:
        return ""
    return " among {n_examined:,} of the {examined}".format(**diagnosis)
