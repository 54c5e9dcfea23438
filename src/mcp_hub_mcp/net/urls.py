"""What a host's name says of it. This is apart from the settings, so that child processes need not import those."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Whether a host name or an address means this machine alone."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
