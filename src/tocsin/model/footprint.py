"""What an evaluation needs to know of the training data."""

from tocsin.model.stored import Stored


class Footprint(Stored):
    pass
