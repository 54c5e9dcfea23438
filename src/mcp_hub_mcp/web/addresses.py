"""Whether an address that a link or a form gives is safe to send a browser on to."""

from urllib.parse import unquote


def path_of(address: str) -> str:
    return unquote(address.partition("#")[0].partition("?")[0])


def stays_on_the_site(address: str) -> bool:
    """Whether a browser can only take `address`, which is without the public prefix, for one of our pages.

    Browsers read `//host` and `/\\host` as another host, drop tabs and line breaks first, and resolve dot
    segments, which could lead out of the prefix to another application.
    """
    path = path_of(address)
    return (
        address.startswith("/")
        and not path.startswith("//")
        and "\\" not in path
        and path.isprintable()
        and not {".", ".."} & set(path.split("/"))
    )
