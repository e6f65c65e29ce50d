# The htcondor profile, for CERN's pool.
executor: htcondor
jobs: 200
retries: 2
keep-going: true
latency-wait: 60
# Everything but Snakemake's source cache, which would need a writable home on the nodes.
shared-fs-usage: [persistence, input-output, software-deployment, sources, storage-local-copies]
# HTCondor holds a job that is out of time or memory. By default the plugin would wait four hours before the retry.
htcondor-held-timeout: 0
# Jobs need your Kerberos ticket to write to AFS.
default-resources: {classad_SendCredential: "True"}
