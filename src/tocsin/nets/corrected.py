"""A table net without labels, whose scores a second, small one corrects after verdicts."""

from torch import Tensor

from tocsin.nets.scorer import Scores
from tocsin.nets.tabular import TableNet, TableShape

# In a net's description, the shape of its correction.
CORRECTION = "correction"
# So much of the correction's one logit multiplies a score by e.
LOGITS_PER_E_FOLD = 8


class CorrectedNet(TableNet):
    def __init__(self, shape: TableShape, correction: TableShape) -> None:
        super().__init__(shape)
        self.correction = TableNet(correction)

    def forward(self, numbers: Tensor, categories: Tensor) -> Scores:
        scores = super().forward(numbers, categories)
        logits = self.correction.layers(self.correction.coding(numbers, categories)).logits
        return scores._replace(score=scores.score * (logits[:, 0, 0] / LOGITS_PER_E_FOLD).exp())
