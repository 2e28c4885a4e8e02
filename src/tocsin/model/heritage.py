"""What a later training needs in order to go on from a model."""

from tocsin.model.stored import Stored


class Heritage(Stored):
    pass
