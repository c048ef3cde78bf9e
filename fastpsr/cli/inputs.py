"""Names for the sets of LLRs that several inputs or models make."""

import fastpsr
from fastpsr.errors import InputError


def named_sets(
    scores: "fastpsr.Scores", paths: list[str], names: list[str] | None
) -> list[tuple[str, "fastpsr.Scores", "fastpsr.Model | None"]]:
    """One for each system, for each model, or for each system with its own model."""
    from fastpsr.evaluation.compare import systems_for
    from fastpsr.trials.scores import provenance_of, source_of

    models: list[fastpsr.Model | None] = [fastpsr.load_model(path) for path in paths]
    models += [None] * (0 if paths else scores.n_systems)
    parts, systems = systems_for(scores, models), list(provenance_of(scores).meaning.systems)
    if len(systems) != scores.n_systems or isinstance(source_of(scores)[0].is_target, bool):
        systems = [f"system {i + 1}" for i in range(scores.n_systems)]
    labels = names or paths or systems
    if paths and parts[0] is not scores and not names:
        labels = [f"{system} by {path}" for system, path in zip(systems, paths, strict=True)]
    if len(labels) != len(models):
        raise InputError(f"give --name once for each of the {len(models)} curves.")
    return list(zip(labels, parts, models, strict=True))
