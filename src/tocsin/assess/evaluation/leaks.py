"""The two ways in which an evaluation can be too easy."""

from tocsin.assess.evaluation.giveaway import Giveaway, Giveaways, giveaways
from tocsin.assess.evaluation.overlap import Overlap, overlap

__all__ = ["Giveaway", "Giveaways", "Overlap", "giveaways", "overlap"]
