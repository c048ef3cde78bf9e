"""The vectors' own speakers and conditions, in the form in which `--meta` joins them to trials."""

from collections.abc import Mapping

from fastpsr.io.embeddings.sheet import EmbeddingSheet
from fastpsr.io.embeddings.vectors import ids_of
from fastpsr.io.metadata import Attribute


def attributes_of(sheet: EmbeddingSheet, sources: Mapping[str, str]) -> list[Attribute]:
    """Each side has its own, since the two may use one id for different recordings.

    `sources` says where any came from that the vectors' file did not hold.
    """
    attributes = []
    for prefix, side in zip(("enrol_", "test_"), sheet.sides, strict=True):
        vectors = side.vectors
        for name, values in vectors.columns.items():
            pairs = zip(ids_of(vectors), values, strict=True)
            attributes.append(
                Attribute(
                    prefix + name,
                    {id_: value for id_, value in pairs if value is not None},
                    rows_are={"ids"},
                    beside_vectors=sources.get(name, vectors.name),
                )
            )
    return attributes
