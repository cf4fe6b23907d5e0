"""Studies as Slurm jobs: the batch script, the Ray that a job starts for itself, and the job's record."""
