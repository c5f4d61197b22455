"""The networks. Each design says what inputs it wants (`plan`) and makes its module (`build`)."""

from typing import Annotated

from pydantic import Field

from pointserve_models.networks.compact import Compact
from pointserve_models.networks.pointnet2 import PointNet2
from pointserve_models.networks.vlad import Vlad

Architecture = Annotated[Compact | PointNet2 | Vlad, Field(discriminator="kind")]
