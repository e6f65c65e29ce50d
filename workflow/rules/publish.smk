"""From the store to tables and figures. They are made aside and then moved into place, so none is ever seen in part."""


rule gather:
    localrule: True
    input:
        lambda _: driver.last_round(checkpoints.next_round),
    output:
        touch(steps.GATHERED),
    run:
        driver.gather()


rule figures:
    localrule: True
    input:
        steps.GATHERED,
    output:
        touch(steps.PUBLISHED),
    threads: 4
    run:
        driver.draw(threads)


rule check:
    localrule: True
    input:
        steps.PUBLISHED,
    output:
        touch(steps.CHECKED),
    run:
        driver.check()
