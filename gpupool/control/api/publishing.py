"""The pool, as grids and monitoring systems read it."""

from typing import Annotated

from django.http import HttpRequest, HttpResponse
from msgspec.structs import replace
from ninja import Router
from ninja.params.functions import Query

from gpupool.control import access, kept_values
from gpupool.control.api.auth import UserRequest, own_url
from gpupool.control.api.bodies import reply
from gpupool.control.api.described import described
from gpupool.control.database import query
from gpupool.control.failures import BadRequest, Forbidden
from gpupool.control.lifespan import controller
from gpupool.control.publishing import census, glue, metrics
from gpupool.control.remote.calls import at_the_controller
from gpupool.wire.glue import GlueDocument, Quality
from gpupool.wire.glue_ldif import as_ldif
from gpupool.wire.nodes import Report

router = Router()

Site = Annotated[str, Query(max_length=200, description="The ID of the site's GLUE AdminDomain.")]
EachGpu = Annotated[bool, Query(description="Whether to give each GPU's own series.")]


@router.get("/glue.json")
@described(gives=GlueDocument)
async def show_glue(
    request: HttpRequest, site: Site = glue.UNDEFINED, quality: Quality = "production"
) -> HttpResponse:
    """Gives any user the pool's GPUs as GLUE 2.1 entities."""
    return reply(await _glue(request, site, quality))


@router.get("/glue.ldif")
@described(gives=str)
async def show_glue_ldif(
    request: HttpRequest, site: Site = glue.UNDEFINED, quality: Quality = "production"
) -> HttpResponse:
    """Gives any user the pool's GPUs as GLUE 2.0 LDIF, for a BDII."""
    return _text(as_ldif(await _glue(request, site, quality)), "text/plain; charset=us-ascii")


@router.get("/metrics")
@described(gives=str)
async def show_metrics(request: UserRequest, each_gpu: EachGpu = True) -> HttpResponse:
    """Gives a viewer or an operator the pool's metrics, for Prometheus."""
    if not access.sees_everything(request.auth):
        raise Forbidden("the metrics count everyone's sessions. Use a viewer's token, or an operator's.")
    return _text(await query(metrics.exposition, await _gpu_reports(), each_gpu), metrics.MEDIA_TYPE)


@at_the_controller
async def _gpu_reports() -> dict[str, Report]:
    """The controller's whole part. The process that serves the request does the rest."""
    reports = controller().presence.reports()
    return {node: replace(report, library_sets=[], activity={}) for node, report in reports.items()}


async def _glue(request: HttpRequest, site: str, quality: Quality) -> GlueDocument:
    if not (site.strip() and site.isprintable()):
        raise BadRequest("a site's name must be printable, and not empty. Give the one that its BDII has.")
    # IDs are made from it, so it should not depend on who asks.
    url = await query(kept_values.server_url) or own_url(request)
    return glue.document(await query(census.listed_gpus, await _gpu_reports()), url, site.strip(), quality)


def _text(content: str | bytes, media_type: str) -> HttpResponse:
    return HttpResponse(content, media_type, headers={"Cache-Control": "no-store"})
