"""What batch systems hold."""

from django.db import models

from gpupool.control.models.sessions import Session


class BatchJob(models.Model):
    """A job has one for each time that it was started, of which only the latest can be live."""

    allocation = models.OneToOneField(Session, models.CASCADE, primary_key=True, related_name="batch_job")
    cluster = models.CharField(max_length=64)
    job = models.CharField(max_length=255)

    class Meta:
        indexes = (models.Index(fields=("cluster", "job"), name="batch_job_by_name"),)

    def __str__(self) -> str:
        return f"job {self.job} of {self.cluster}"
