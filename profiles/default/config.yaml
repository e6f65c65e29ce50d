# Snakemake reads this for the Snakefile beside it.
keep-going: true
scheduler: greedy
# The output folder has a lock of its own, which ends with its process. So a killed run needs no --unlock.
nolock: true
rerun-incomplete: true
