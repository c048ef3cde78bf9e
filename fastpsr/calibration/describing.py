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


def ranges_in_words(record: Training) -> str:
    ends = zip(record.score_low, record.score_high, strict=True)
    return ", ".join(f"{low:.6g} to {high:.6g}" for low, high in ends)
