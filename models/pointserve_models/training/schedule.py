"""What every recipe has."""

from pydantic import PositiveFloat, PositiveInt

from pointserve.records import Stored, optional


class Schedule(Stored):
    description: str = ""
    epochs: PositiveInt
    learning_rate: PositiveFloat = 3e-3
    weight_decay: float = 0.05
    seed: int = 0
    muon_width: PositiveInt = optional(64)
    """Matrices at least this wide on both sides are fitted by Muon, and the rest by AdamW."""
