"""How a scan is cut into jobs."""

from pydantic import PositiveInt

from limitscan.config.base import Section


class Cluster(Section):
    points_per_job: PositiveInt | None = None
