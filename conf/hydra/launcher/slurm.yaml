# hydra/launcher=slurm hydra.launcher.partition=NAME
defaults:
  - submitit_slurm

timeout_min: 30
cpus_per_task: 1
mem_gb: 4
array_parallelism: 32
