"""Studies as Slurm jobs. `script.py` writes the batch script, which runs `cli/slurm_entry.py`.

That starts a private Ray on the job's nodes, with `node.py`.
"""
