-- With `--export=NONE` or a list of names, slurmd reads the user's login files, which only root may.
-- Slurm 26.05 holds the job if that fails. So a lab without root runs it with just what sbatch passed.

function slurm_job_submit(job)
    if job.script and job.environment.SLURM_GET_USER_ENV then
        job.environment.SLURM_GET_USER_ENV = "0"
    end
    return slurm.SUCCESS
end

function slurm_job_modify()
    return slurm.SUCCESS
end
