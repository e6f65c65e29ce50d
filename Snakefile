"""snakemake --cores all [--configfile CONFIG] [--config out=DIR]

One scan as a whole workflow. A config replaces the example, and is never merged with it.
To put a scan between rules of your own, see docs/workflows.md.
"""

from limitscan.cli.steps import collect_rarely
from limitscan.pipeline import launch

collect_rarely()
limitscan_alone = True


include: "workflow/Snakefile"


rule all:
    default_target: True
    localrule: True
    input:
        lambda _: limitscan_scan.targets(checkpoints),


onstart:
    launch.on_start(limitscan_scan)


onsuccess:
    launch.on_success()


onerror:
    launch.on_error(limitscan_scan)
