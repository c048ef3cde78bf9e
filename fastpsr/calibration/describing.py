"""The parts of a model, and its training range, for people to read."""

from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.calibration.model import Model, Training


def titled_parts(model: Model, title: str) -> dict[str, Model]:
    """A conditional model's calibrations by their values, or any other model under `title`."""
    if not isinstance(model, ConditionalModel):
        return {title: model}
    by = ",".join(model.by)
    parts: dict[str, Model] = {f"{by} = {value}": each for value, each in model.models.items()}
    if model.fallback:
        parts["Any other value"] = model.fallback
    return parts


def ranges_in_words(model: Model, record: Training) -> str:
    """The training range of each system's scores, in their own unit, and of each measure."""
    ends = list(zip(record.score_low, record.score_high, strict=True))
    scores, measures = ends[: model.n_systems], ends[model.n_systems :]
    ranges = [*map(model._conversion.as_given, scores), *measures]
    names = [f"system {number}" for number in range(1, model.n_systems + 1)]
    names = [f" ({name})" * (len(ends) > 1) for name in (*names, *model.quality)]
    pairs = zip(ranges, names, strict=True)
    return ", ".join(f"{low:.6g} to {high:.6g}{name}" for (low, high), name in pairs)
