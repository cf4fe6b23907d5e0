"""Where runs execute: a private Ray on this machine, a Ray cluster, or the nodes of a Slurm job.

Start with `connection.py` and `capacity.py`. `jobs.py` and `bundle.py` send a whole study to a cluster.
"""
