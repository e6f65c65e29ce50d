# In a checkout: conda env create --file workflow/envs/limitscan.yaml
# Start Snakemake from this environment. The rules run in the one that Snakemake is in.
name: limitscan
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12  # the newest Python is often one that numba does not yet support
  - pip
  - pip:
      - --constraint ../../requirements.lock
      - ../..
