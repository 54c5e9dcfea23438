"""The layers that an HTTP request passes before it reaches an endpoint. `transport.http` puts them in order."""
