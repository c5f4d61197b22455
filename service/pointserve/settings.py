"""The service's settings. Each is also an environment variable, such as `POINTSERVE_PORT`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from pointserve.cpus import usable_cpus
from pointserve.errors import Unusable, explain
from pointserve.formats.cloud import Limits


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="POINTSERVE_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: PositiveInt = 1
    cores: PositiveInt | None = None
    models: Path | None = None

    max_upload: ByteSize = ByteSize(Limits.bytes)
    max_points: PositiveInt = Limits.points
    max_faces: PositiveInt = Limits.faces
    max_connections: PositiveInt = 1024
    max_requests: PositiveInt = 128
    max_in_flight: ByteSize = ByteSize(640 * 2**20)
    max_working: ByteSize = ByteSize(3 * 2**30)
    max_wait: PositiveFloat = 5
    max_batch: PositiveInt = 16
    upload_timeout: PositiveFloat = 20
    drain_seconds: float = Field(default=0.5, ge=0)

    api_key: SecretStr | None = None
    cors_origins: Annotated[list[str], NoDecode] = []

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_origins(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @property
    def limits(self) -> Limits:
        return Limits(bytes=self.max_upload, points=self.max_points, faces=self.max_faces)

    @property
    def cores_per_worker(self) -> int:
        return max(1, (self.cores or usable_cpus()) // self.workers)


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        raise Unusable(f"bad setting {explain(error)}") from None
