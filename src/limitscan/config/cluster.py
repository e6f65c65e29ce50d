"""How a scan is cut into jobs."""

from pydantic import PositiveFloat, PositiveInt

from limitscan.config.base import Section


class Cluster(Section):
    points_per_job: PositiveInt | None = None
    minutes_per_job: PositiveFloat = 5.0
