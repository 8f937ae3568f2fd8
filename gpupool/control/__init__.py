"""The control plane: a Django app with the REST API, the panel's websocket and the controller."""
