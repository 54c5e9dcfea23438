"""The layers that an HTTP request passes before it reaches an endpoint."""
