"""The training runs that a bundle's manifest lists."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NetworkRun(Record):
    minutes: float
    samples: int
    loss: float


class TrainingRun(Record):
    """`sprites` counts the cached renders."""

    command: str
    hardware: str
    sprites: int
    photos: int = 0
    networks: dict[str, NetworkRun]
