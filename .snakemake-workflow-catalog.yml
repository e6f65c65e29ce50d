usage:
  mandatory-flags:
    desc: limitscan must be installed beside Snakemake, as workflow/envs/limitscan.yaml does.
  software-stack-deployment:
    conda: false
    apptainer: false
    apptainer+conda: false
  report: true
