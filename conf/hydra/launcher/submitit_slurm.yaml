# Each stack is a task of a Slurm job array. Needs the extra "slurm", and a shared file system.
# Other sbatch options that submitit knows can be added: +hydra.launcher.qos=…
cluster: slurm
workers: 4 # the sweep is cut into this many stacks at least
timeout_min: 60
cpus_per_task: 2
mem_gb: 4
gpus_per_node: null
partition: null
account: null
array_parallelism: 256
