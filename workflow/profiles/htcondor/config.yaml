# Each job asks for memory and time by its estimated cost, and for twice as much on each retry.
executor: htcondor
jobs: 200
retries: 2
keep-going: true
latency-wait: 60
# Everything but Snakemake's source cache, which would need a writable home on the nodes.
shared-fs-usage: [persistence, input-output, software-deployment, sources, storage-local-copies]
# HTCondor holds a job that is out of time or memory. By default the plugin would wait four hours before the retry.
htcondor-held-timeout: 0
