"""The site, for a colleague who was sent a link. Its pages call the same use cases as the tools do.

Each subpackage is a section of the site, which router.py mounts and languages.py names. It has:

    routes(frame)   in its `__init__`: its Starlette routes, whose handlers answer with `frame.render`
    templates/      which are named `SECTION/FILE.html`, and extend `base.html`
    ko.toml         the Korean for each of its English texts

Its template `header.html`, if it has one, stands at the end of every page's header.
"""
