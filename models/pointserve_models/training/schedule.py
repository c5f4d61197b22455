"""What every recipe has."""

from pydantic import PositiveFloat, PositiveInt

from pointserve.records import Stored


class Schedule(Stored):
    description: str = ""
    epochs: PositiveInt
    learning_rate: PositiveFloat = 3e-3
    weight_decay: float = 0.05
    seed: int = 0
