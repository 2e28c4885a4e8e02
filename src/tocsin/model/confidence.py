"""How scores become probabilities and uncertainties."""

from tocsin.model.stored import Stored


class Confidence(Stored):
    pass
