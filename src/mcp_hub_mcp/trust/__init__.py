"""Whether a launch or a tool may be used, and what people must know about a server.

service.py      `AssessedCatalog`, through which every listing passes. Start here
model.py        `Server`: a listing with its `Decision`. view.py has all of them at one moment
assessment.py   makes that decision, from the history (history/)
decision.py     what it means for offering, exporting and calling a server
warnings.py     what goes with a server wherever it is offered, among it risks.py and lookalikes.py
verification/   connects to listed servers, to learn whether they work
pins/           the accepted definitions of a server's live tools
"""
