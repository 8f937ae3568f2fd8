"""The server's ASGI application: pages and API, and the panel's websockets."""

from channels.routing import ProtocolTypeRouter
from channels.sessions import SessionMiddlewareStack
from django.core.asgi import get_asgi_application

# This sets Django up, which must come before anything imports a model.
_django = get_asgi_application()

from gpupool.control.consumers import FeedConsumer, PanelConsumer  # noqa: E402
from gpupool.control.express import Express  # noqa: E402
from gpupool.control.guards import BodyLimit, WebsocketGate  # noqa: E402
from gpupool.control.health import Health  # noqa: E402

application = ProtocolTypeRouter(
    {
        "http": Health(BodyLimit(Express(_django))),
        "websocket": WebsocketGate(
            {
                "/ws/feed": SessionMiddlewareStack(FeedConsumer.as_asgi()),
                "/ws/panel": SessionMiddlewareStack(PanelConsumer.as_asgi()),
            }
        ),
    }
)
