"""`gpupool glue`."""

from typing import Annotated

import typer

from gpupool.cli.output import print_json
from gpupool.cli.people.common import option, with_query
from gpupool.client.credentials import signed_in_pool
from gpupool.wire.glue import GlueDocument, Quality
from gpupool.wire.glue_ldif import as_ldif


def glue(
    site: Annotated[str | None, option("--site", "NAME", "The site's name, as its BDII has it.")] = None,
    quality: Annotated[Quality, typer.Option(case_sensitive=False, help="Of the service.")] = "production",
    as_json: Annotated[bool, typer.Option("--json", help="Print GLUE 2.1 entities as JSON.")] = False,
) -> None:
    """Print the pool's GPUs as GLUE 2 LDIF, for a grid's BDII."""
    document = signed_in_pool().get(with_query("glue.json", site=site, quality=quality), GlueDocument)
    if as_json:
        print_json(document)
    else:
        print(as_ldif(document), end="")
