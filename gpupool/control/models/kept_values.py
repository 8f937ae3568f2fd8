"""What servers on several machines must agree on."""

from django.db import models


class KeptValue(models.Model):
    """Stands for the file of this name in a lone server's GPUPOOL_HOME."""

    name = models.CharField(primary_key=True, max_length=32)
    text = models.TextField()

    def __str__(self) -> str:
        return self.name
