"""Sessions, their leases and their moves."""

import secrets

from django.conf import settings
from django.db import models

from gpupool.control.models.nodes import Gpu, Node


def new_id() -> str:
    return secrets.token_hex(8)


def new_lease_secret() -> str:
    return secrets.token_hex(32)


class Gang(models.Model):
    """What users call a job: the sessions that one launcher started, which get their GPUs together."""

    id = models.CharField(primary_key=True, max_length=16)  # and that of its rank 0
    launch = models.CharField(max_length=64, db_index=True)  # a hash of its user, size and launcher's name
    size = models.PositiveIntegerField()
    arrived = models.PositiveIntegerField(default=0)
    speaker = models.PositiveIntegerField()  # the first rank to arrive, which tells the user of the queue
    may_wait = models.BooleanField(default=True)  # for room. It always waits for its ranks
    started = models.BooleanField(default=False)  # together, or else one by one
    failure = models.TextField(blank=True)  # why it never will start
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"job {self.id}"


class Session(models.Model):
    class State(models.TextChoices):
        DORMANT = "dormant"  # its program runs, and has yet to ask for GPUs; shown as running
        QUEUED = "queued"
        OFFERED = "offered"  # has come out of the queue, and waits for the agents' answers; shown as queued
        GRANTING = "granting"  # waits for the agents' answers without having queued; never shown
        RUNNING = "running"
        MOVING = "moving"
        PARKED = "parked"
        FINISHED = "finished"
        LOST = "lost"

    UNPLACED = (State.DORMANT, State.QUEUED, State.OFFERED)
    LIVE = (*UNPLACED, State.RUNNING, State.MOVING, State.PARKED)

    id = models.CharField(primary_key=True, max_length=16)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="pool_sessions")
    name = models.CharField(max_length=255)
    command = models.JSONField()
    home = models.ForeignKey(Node, models.PROTECT, null=True, related_name="+")
    # Its program uses the real driver, so it has no executor and cannot move.
    direct = models.BooleanField(default=False)
    # An `api.Wishes`: what it asked for.
    wishes = models.JSONField(default=dict)
    quota_memory = models.PositiveBigIntegerField(default=0)  # the least that it could count against a quota
    priority = models.SmallIntegerField(default=0)
    # An allocation runs nothing. It holds GPUs for the sessions that are started within it.
    is_allocation = models.BooleanField(default=False)
    detached = models.BooleanField(default=False)
    allocation = models.ForeignKey("self", models.CASCADE, null=True, related_name="members")
    gang = models.ForeignKey(Gang, models.PROTECT, null=True, related_name="ranks")
    rank = models.PositiveIntegerField(default=0)
    state = models.CharField(max_length=16, choices=State, default=State.GRANTING, db_index=True)
    exit_code = models.IntegerField(null=True)
    reason = models.TextField(blank=True)
    # The wrapper has said how it ended, which outranks what the controller concluded.
    end_reported = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    queued_at = models.DateTimeField(null=True)
    overtaken_at = models.DateTimeField(null=True)  # first, by a session that stood behind it
    started_at = models.DateTimeField(null=True)  # when it got its GPUs
    deadline = models.DateTimeField(null=True)  # of its run time
    killed_at = models.DateTimeField(null=True)  # `reason` says why
    ended_at = models.DateTimeField(null=True, db_index=True)

    # Only `views.with_details` sets these.
    places: list["Lease"]
    shown_moves: list["Move"]

    class Meta:
        ordering = ("created_at",)

    def __str__(self) -> str:
        return f"session {self.id}"

    @property
    def waiting_gang(self) -> Gang | None:
        """Its job, unless that has started. From then on each rank is a session like any other."""
        return self.gang if self.gang and not self.gang.started else None

    @property
    def live(self) -> bool:
        return self.state in self.LIVE


class Lease(models.Model):
    class State(models.TextChoices):
        OFFERED = "offered"  # takes up room already, so that no other request is given the same
        HELD = "held"
        PARKED = "parked"  # its state is on its node's disk, and it takes up no room
        RESERVED = "reserved"  # an allocation's, of which its agent knows nothing
        ENDED = "ended"

    OPEN = (State.OFFERED, State.HELD, State.RESERVED)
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
    reason = models.TextField(blank=True, default="")  # why this GPU was chosen
    never_home = models.TextField(blank=True, default="")  # why it cannot go home from here, if it cannot
    pinned = models.BooleanField(default=False)  # a person chose its place
    # The time that counts towards GPU-hours. Leases within an allocation have none: the allocation's counts.
    used_from = models.DateTimeField(null=True)
    used_until = models.DateTimeField(null=True, db_index=True)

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
    rule = models.CharField(max_length=64, blank=True, default="")  # that started it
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
