"""What the training data was like, to measure drift from."""

from tocsin.model.stored import Stored


class Reference(Stored):
    pass
