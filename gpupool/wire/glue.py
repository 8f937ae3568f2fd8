"""The pool's GPUs as GLUE 2 entities, under GLUE's own names. A slot is one card."""

from typing import Literal

from msgspec import Struct

Quality = Literal["development", "testing", "pre-production", "production"]


class Entity(Struct):
    ID: str
    Name: str
    CreationTime: str
    Validity: int  # in seconds
    Associations: dict[str, str]  # the ID of each entity that it belongs to


class ComputingService(Entity):
    Type: str
    QualityLevel: Quality


class ComputingEndpoint(Entity):
    URL: str
    InterfaceName: str
    QualityLevel: Quality
    HealthState: str
    ServingState: str


class ComputingManager(Entity):
    ProductName: str
    ProductVersion: str
    TotalSlots: int


class ComputingManagerAccelerator(Entity):
    Type: str
    TotalNumbers: int  # all cards, also those that are out of service
    TotalSlots: int  # those that are free or in use
    UsedSlots: int


class ComputingShare(Entity):
    """One for each model of GPU."""

    ServingState: str
    FreeSlots: int
    UsedSlots: int


class ComputingShareAccelerator(Entity):
    Type: str
    FreeSlots: int
    UsedSlots: int
    MaxSlotsPerJob: int


class ExecutionEnvironment(Entity):
    """One for each model of GPU. An instance is a card, since that is what the pool hands out."""

    TotalInstances: int
    UsedInstances: int
    UnavailableInstances: int
    Platform: str = "amd64"
    OSFamily: str = "linux"
    # GLUE requires these, but they are those of the program's own machine. The values stand for "unknown".
    MainMemorySize: int = 999_999_999_999_999_999
    ConnectivityIn: str = "undefined"
    ConnectivityOut: str = "undefined"


class AcceleratorEnvironment(Entity):
    Type: str
    Numbers: int  # in one instance of its execution environment
    Vendor: str
    Model: str
    Memory: int  # in MB of 1,000,000 bytes
    ComputeCapability: list[str]  # empty while all such cards are offline


class GlueDocument(Struct):
    ComputingService: list[ComputingService]
    ComputingEndpoint: list[ComputingEndpoint]
    ComputingManager: list[ComputingManager]
    ComputingManagerAccelerator: list[ComputingManagerAccelerator]
    ComputingShare: list[ComputingShare]
    ComputingShareAccelerator: list[ComputingShareAccelerator]
    ExecutionEnvironment: list[ExecutionEnvironment]
    AcceleratorEnvironment: list[AcceleratorEnvironment]
