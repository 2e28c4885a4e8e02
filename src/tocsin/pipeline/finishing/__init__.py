"""The last step of every training: what the manifest is to say of the rows that it saw."""

from tocsin.model.model import Model
from tocsin.pipeline.finishing.confidence import fit_confidence
from tocsin.pipeline.finishing.experience import Experience
from tocsin.pipeline.finishing.footprint import fit_footprint
from tocsin.pipeline.finishing.heritage import fit_heritage
from tocsin.pipeline.finishing.reference import fit_reference


def finished(model: Model, experience: Experience, *, is_kept: bool = True) -> Model:
    """A model that serves only the scan that learned it, so is not kept, needs less."""
    model = model.amended(confidence=fit_confidence(model, experience))
    if not is_kept:
        return model
    return model.amended(
        reference=fit_reference(model, experience),
        footprint=fit_footprint(model, experience),
        heritage=fit_heritage(model, experience),
    )
