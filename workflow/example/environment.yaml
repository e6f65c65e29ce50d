# For this workflow's own rules, with --software-deployment-method conda.
channels: [conda-forge, nodefaults]
dependencies: [python=3.12, pandas, pyarrow]
