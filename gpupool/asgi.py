"""The server's ASGI application: pages and API, the panel's websockets, and the controller's life."""

from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

# This sets Django up, which must come before anything imports a model.
_django = get_asgi_application()

from gpupool.control.consumers import FeedConsumer, PanelConsumer  # noqa: E402
from gpupool.control.guards import BodyLimit, WebsocketGate  # noqa: E402
from gpupool.control.lifespan import run_controller  # noqa: E402

application = ProtocolTypeRouter(
    {
        "http": BodyLimit(_django),
        "websocket": WebsocketGate(
            {
                "/ws/feed": AuthMiddlewareStack(FeedConsumer.as_asgi()),
                "/ws/panel": AuthMiddlewareStack(PanelConsumer.as_asgi()),
            }
        ),
        "lifespan": run_controller,
    }
)
