"""What the pool remembers. Readings, and who is online, are kept in memory instead: see `presence`."""

import secrets

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.db.models.signals import pre_save
from django.dispatch import receiver


def new_id() -> str:
    return secrets.token_hex(8)


def new_lease_secret() -> str:
    return secrets.token_hex(32)


class ApiToken(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="api_tokens")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"a token of {self.user}"


@receiver(pre_save, sender=User)
def _revoke_tokens_with_old_password(instance: User, **details: object) -> None:
    # Django sets `_password` for a new password, but not when it only upgrades a hash.
    if getattr(instance, "_password", None) is not None:
        before = User.objects.filter(pk=instance.pk).first()
        if before is not None and before.has_usable_password():
            before.api_tokens.all().delete()


class SignInLink(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="sign_in_links")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"a sign-in link of {self.user}"


class Node(models.Model):
    name = models.CharField(primary_key=True, max_length=64)
    # None once its agent has joined under another name.
    public_key = models.CharField(max_length=40, unique=True, null=True)  # noqa: DJ001 (unique, if any)
    host = models.CharField(max_length=255, blank=True)
    port = models.PositiveIntegerField(default=0)
    local_proof = models.CharField(max_length=255, blank=True, db_index=True)

    def __str__(self) -> str:
        return self.name


class Gpu(models.Model):
    node = models.ForeignKey(Node, models.CASCADE, related_name="gpus")
    uuid = models.CharField(max_length=255)
    index = models.PositiveIntegerField()
    name = models.CharField(max_length=255)
    kind = models.CharField(max_length=8)
    memory_total = models.PositiveBigIntegerField()
    # One that its agent no longer lists is kept for the sessions that ran on it.
    present = models.BooleanField(default=True)
    # The latest `SelfTest`, which is still shown when the node is offline.
    self_test = models.JSONField(default=dict)
    # As its agent last said. Wrappers need it to tell a node under maintenance from one that has died.
    drained = models.BooleanField(default=False)

    class Meta:
        ordering = ("node_id", "index")
        constraints = (models.UniqueConstraint(fields=("node", "uuid"), name="one_gpu_for_a_card_on_a_node"),)

    def __str__(self) -> str:
        return self.label

    @property
    def label(self) -> str:
        return f"{self.node_id}:{self.index}"


class Session(models.Model):
    class State(models.TextChoices):
        GRANTING = "granting"  # waits for the agents' answers; never shown
        RUNNING = "running"
        MOVING = "moving"
        PARKED = "parked"
        FINISHED = "finished"
        LOST = "lost"

    LIVE = (State.RUNNING, State.MOVING, State.PARKED)

    id = models.CharField(primary_key=True, max_length=16)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="pool_sessions")
    name = models.CharField(max_length=255)
    command = models.JSONField()
    home = models.ForeignKey(Node, models.PROTECT, null=True, related_name="+")
    # Its program uses the real driver, so it has no executor and cannot move.
    direct = models.BooleanField(default=False)
    state = models.CharField(max_length=16, choices=State, default=State.GRANTING, db_index=True)
    exit_code = models.IntegerField(null=True)
    reason = models.TextField(blank=True)
    # The wrapper has said how it ended, which outranks what the controller concluded.
    end_reported = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ("created_at",)

    def __str__(self) -> str:
        return f"session {self.id}"

    @property
    def live(self) -> bool:
        return self.state in self.LIVE


class Lease(models.Model):
    class State(models.TextChoices):
        OFFERED = "offered"  # takes up room already, so that no other request is given the same
        HELD = "held"
        PARKED = "parked"  # its state is on its node's disk, and it takes up no room
        ENDED = "ended"

    OPEN = (State.OFFERED, State.HELD)
    KEPT = (State.HELD, State.PARKED)  # its agent lists it

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    secret = models.CharField(max_length=64, default=new_lease_secret, blank=True)
    session = models.ForeignKey(Session, models.CASCADE, related_name="leases")
    vgpu = models.PositiveIntegerField()
    gpu = models.ForeignKey(Gpu, models.PROTECT, related_name="leases")
    exclusive = models.BooleanField()
    memory = models.PositiveBigIntegerField(null=True)
    state = models.CharField(max_length=16, choices=State, default=State.OFFERED, db_index=True)
    # The vGPU lies here, or did when its session ended. A move's destination is not current until it is done.
    current = models.BooleanField()
    # The GPU memory that its parked state needs, as its agent last said.
    parked_bytes = models.PositiveBigIntegerField(default=0)

    class Meta:
        ordering = ("vgpu",)
        constraints = (
            models.UniqueConstraint(
                fields=("session", "vgpu"), condition=models.Q(current=True), name="one_place_for_a_vgpu"
            ),
        )

    def __str__(self) -> str:
        return f"lease {self.id}"


class Move(models.Model):
    class Kind(models.TextChoices):
        MOVE = "move"
        PARK = "park"
        RESUME = "resume"

    class State(models.TextChoices):
        QUEUED = "queued"  # a resume that waits for room, or for a destination's answer; shown as pending
        GRANTING = "granting"  # waits for the destination's answer; never shown
        PENDING = "pending"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    OPEN = (State.QUEUED, State.GRANTING, State.PENDING, State.RUNNING)

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    session = models.ForeignKey(Session, models.CASCADE, related_name="moves")
    source = models.ForeignKey(Lease, models.CASCADE, related_name="moves_away")
    destination = models.OneToOneField(Lease, models.CASCADE, null=True, related_name="move_here")
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.MOVE)
    max_pause_ms = models.FloatField(null=True)
    copy_all = models.BooleanField(default=False)
    # What a resume asks for. No place means anywhere.
    to = models.CharField(max_length=255, blank=True)
    avoid = models.JSONField(default=list)
    cancel_requested = models.BooleanField(default=False)
    state = models.CharField(max_length=16, choices=State, default=State.GRANTING, db_index=True)
    pause_ms = models.FloatField(null=True)
    bytes = models.PositiveBigIntegerField(null=True)
    rate = models.PositiveBigIntegerField(null=True)
    estimated_pause_ms = models.FloatField(null=True)
    duration_ms = models.FloatField(null=True)
    reason = models.TextField(blank=True)
    # The wrapper has said how it went, which outranks what the controller concluded.
    result_reported = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    fetched_at = models.DateTimeField(null=True)
    # Since when the wrapper's next word has been awaited, if that is later than `created_at`.
    awaited_since = models.DateTimeField(null=True)

    class Meta:
        ordering = ("created_at",)

    def __str__(self) -> str:
        return f"move {self.id}"
