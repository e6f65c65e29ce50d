"""snakemake --cores all [--configfile CONFIG] [--config out=DIR]

A config replaces the example and is never merged with it. Paths in rules are relative to DIR/.limitscan/run.
"""

from pathlib import Path

from limitscan.pipeline import cluster, jobs, workflow as steps

driver = steps.Driver(workflow, example=Path(workflow.basedir) / "config" / "config.yaml")


rule all:
    localrule: True
    input:
        driver.targets,


onstart:
    driver.on_start()


onsuccess:
    driver.run.folder.tidy_work()


include: "workflow/rules/compute.smk"
include: "workflow/rules/publish.smk"
