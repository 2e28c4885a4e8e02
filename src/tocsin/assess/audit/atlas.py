"""The MITRE ATLAS techniques that an audit tries, as release 2026.11 numbers and names them."""

from dataclasses import dataclass

RELEASE = "2026.11"


@dataclass(frozen=True)
class Technique:
    id: str
    name: str


EVADE = Technique("AML.T0015", "Evade AI Model")
WHITE_BOX = Technique("AML.T0043.000", "Craft Adversarial Data: White-Box Optimization")
BLACK_BOX = Technique("AML.T0043.001", "Craft Adversarial Data: Black-Box Optimization")
TRANSFER = Technique("AML.T0043.002", "Craft Adversarial Data: Black-Box Transfer")
BACKDOOR = Technique("AML.T0043.004", "Craft Adversarial Data: Insert Backdoor Trigger")
FROM_DATA = Technique("AML.T0005.000", "Replicate Behavior from Gathered AI Artifacts")
FROM_ANSWERS = Technique("AML.T0005.001", "Replicate Behavior from Model Outputs")
POISONING = Technique("AML.T0020", "Training Data Poisoning")
COLLECTION = Technique("AML.T0035", "AI Artifact Collection")
TRAINING_DATA = Technique("AML.T0137", "Training Data Information from AI Models")
MEMBERSHIP = Technique(
    "AML.T0137.000", "Training Data Information from AI Models: Infer Membership"
)
