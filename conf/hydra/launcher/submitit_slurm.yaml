# Each stack is a task of a Slurm job array. Needs the extra "slurm", and a shared file system.
# Other sbatch options that submitit knows can be added: +hydra.launcher.qos=…
cluster: slurm
workers: 4 # the sweep is cut into this many stacks at least
timeout_min: 60
max_num_timeout: 3 # how often a stack that runs out of time is queued again
cpus_per_task: 2
mem_gb: 4
gpus_per_node: null # null is trainer.devices, with trainer.accelerator=gpu
partition: null
account: null
array_parallelism: 256
array_size: 1000 # at most Slurm's MaxArraySize; further arrays follow in turn
