"""How a scan is cut into jobs."""

from pydantic import PositiveFloat, PositiveInt

from limitscan.config.base import Section


class Cluster(Section):
    """How the work is cut into jobs. Nothing here changes a result."""

    points_per_job: PositiveInt | None = None
    """How many points each job of the first round gets. By default that follows their estimated cost."""
    minutes_per_job: PositiveFloat = 5.0
    """How long a job on a cluster should last."""
