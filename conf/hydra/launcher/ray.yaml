# Each stack is a Ray task. Needs the extra "ray" and, on a cluster, a shared file system.
workers: 2 # the sweep is cut into this many stacks at least
init: # for ray.init
  address: null # null joins the cluster that `ray start` began here, or else starts one
  include_dashboard: false
  log_to_driver: false
  logging_level: ERROR
remote: # for ray.remote
  num_cpus: 1
  num_gpus: null # null is trainer.devices, with trainer.accelerator=gpu
  max_retries: 3 # a stack whose worker dies resumes from its checkpoint
