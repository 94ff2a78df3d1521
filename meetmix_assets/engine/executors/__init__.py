"""Where a step runs: in this process, in a worker on this machine's GPUs, or in a worker on a Ray or Slurm cluster."""
