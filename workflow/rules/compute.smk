"""The fan-out: a rule for each method, and `toys` for shares of a costly point's toys.

Results go to the store, which is no rule's output, since Snakemake deletes outputs before a job. A job's output is its
receipt.
"""


for position, job_rule in enumerate(steps.JOB_RULES):

    rule:
        name:
            job_rule
        wildcard_constraints:
            job=rf"{job_rule}-\d+-\d+",
        input:
            jobs.PLAN,
        output:
            jobs.RECEIPT,
        log:
            jobs.LOG,
        # One rule's jobs are equally long, so they should run side by side.
        priority: len(steps.JOB_RULES) - position
        resources:
            **cluster.RESOURCES,
        run:
            driver.compute(wildcards.job)


checkpoint next_round:
    """Pack the toys that the last round timed and put off."""
    localrule: True
    input:
        driver.receipts_before,
    output:
        touch(steps.ROUND),
    run:
        driver.advance()
