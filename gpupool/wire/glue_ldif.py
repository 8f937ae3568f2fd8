"""GLUE entities as LDIF for a BDII. Its schema is GLUE 2.0's, so accelerators become extensions.

The lines are written here because two packages install a module named `ldif`, and python-ldap is one.
"""

import re
from base64 import b64encode
from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from gpupool.wire.glue import Entity, GlueDocument

Attributes = list[tuple[str, object]]

BASE = "GLUE2GroupID=resource,o=glue"

# What each class inherits from, and the attributes that it has from there.
_INHERITED = {
    "ComputingService": ("Service", {"Type", "QualityLevel"}),
    "ComputingEndpoint": (
        "Endpoint",
        {"URL", "InterfaceName", "QualityLevel", "HealthState", "ServingState"},
    ),
    "ComputingManager": ("Manager", {"ProductName", "ProductVersion"}),
    "ComputingShare": ("Share", set[str]()),
    "ExecutionEnvironment": ("Resource", set[str]()),
}
_SAFE_VALUE = re.compile(r"(?![ :<])[ -~]*(?<! )")


def as_ldif(document: GlueDocument) -> str:
    return "".join(
        "".join(_line(name, str(value)) for name, value in [("dn", dn), *attributes]) + "\n"
        for dn, attributes in _entries(document)
    )


def _entries(document: GlueDocument) -> Iterator[tuple[str, Attributes]]:
    """Parents first. IDs are URNs of UUIDs, so a DN has nothing to escape."""
    (service,) = document.ComputingService
    top = f"GLUE2ServiceID={service.ID},{BASE}"
    yield top, _attributes(service)
    parts: Sequence[Entity] = (
        *document.ComputingEndpoint,
        *document.ComputingManager,
        *document.ExecutionEnvironment,
        *document.ComputingShare,
    )
    accelerators: Sequence[Entity] = (
        *document.ComputingManagerAccelerator,
        *document.AcceleratorEnvironment,
        *document.ComputingShareAccelerator,
    )
    for part in parts:
        dn = f"GLUE2{_parent(type(part).__name__)}ID={part.ID},{top}"
        yield dn, _attributes(part)
        for accelerator in accelerators:
            if part.ID in accelerator.Associations.values():
                yield from _extensions(accelerator, part.ID, dn)


def _attributes(entity: Entity) -> Attributes:
    kind = type(entity).__name__
    parent, inherited = _INHERITED[kind]
    attributes: Attributes = [
        *(("objectClass", f"GLUE2{each}") for each in ("Entity", parent, kind)),
        (f"GLUE2{parent}ID", entity.ID),
        *((f"GLUE2Entity{name}", getattr(entity, name)) for name in ("Name", "CreationTime", "Validity")),
        *((f"GLUE2{parent if name in inherited else kind}{name}", value) for name, value in _own(entity)),
    ]
    for association, key in entity.Associations.items():
        other = association.removesuffix("ID")
        attributes.append((f"GLUE2{parent}{_parent(other)}ForeignKey", key))
        if other in _INHERITED:
            attributes.append((f"GLUE2{kind}{other}ForeignKey", key))
    return attributes


def _extensions(accelerator: Entity, owner: str, owners_dn: str) -> Iterator[tuple[str, Attributes]]:
    for name, values in _own(accelerator):
        key = f"{type(accelerator).__name__}{name}"
        for number, value in enumerate(values if isinstance(values, list) else [values]):
            local_id = f"{key}{number or ''}"
            attributes: Attributes = [
                ("objectClass", "GLUE2Extension"),
                ("GLUE2ExtensionLocalID", local_id),
                ("GLUE2ExtensionKey", key),
                ("GLUE2ExtensionValue", value),
                ("GLUE2ExtensionEntityForeignKey", owner),
            ]
            yield f"GLUE2ExtensionLocalID={local_id},{owners_dn}", attributes


def _own(entity: Entity) -> Attributes:
    return [(name, value) for name, value in asdict(entity).items() if name not in Entity.__struct_fields__]


def _parent(kind: str) -> str:
    return _INHERITED[kind][0] if kind in _INHERITED else kind


def _line(name: str, value: str) -> str:
    # A BDII takes "dn:" for the start of an entry, even in the middle of a line.
    if _SAFE_VALUE.fullmatch(value) and "dn:" not in value:
        return f"{name}: {value}\n"
    return f"{name}:: {b64encode(value.encode()).decode()}\n"
