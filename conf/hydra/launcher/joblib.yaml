# Stacks train in worker processes on this machine. Needs the extra "joblib".
n_jobs: -1 # -1 is one for each core
