"""snakemake --cores all [--configfile CONFIG] [--config out=DIR]

One scan as a whole workflow. A config replaces the example, and is never merged with it.
To put a scan between rules of your own, see docs/workflows.md.
"""

from pathlib import Path

from limitscan.pipeline import launch

limitscan_example = Path(workflow.basedir, "config", "config.yaml")


include: "workflow/Snakefile"


rule all:
    default_target: True
    localrule: True
    input:
        limitscan_scan.outputs if launch.workflow.launch else rules.scan.input,
        limitscan_scan.folder.trouble,


onstart:
    launch.on_start(limitscan_scan)


onerror:
    launch.on_error(limitscan_scan)
