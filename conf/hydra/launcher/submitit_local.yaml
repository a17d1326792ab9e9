# Slurm's path, with local processes for jobs: for trying a sweep before it goes to a cluster.
cluster: local
workers: 2 # the sweep is cut into this many stacks at least
timeout_min: 60
max_num_timeout: 3 # how often a stack that runs out of time is started again
