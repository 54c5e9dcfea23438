"""Who may do what, and the record of who did. docs/access.md describes it.

identity.py     who is calling, and the names by which rules and commands know them
service.py      `Access`, which every surface asks. It follows the file of rules
rules.py        the one decision; rules_file.py reads the rules
admission.py    keeps out who is revoked or has signed out; revocations.py has its tables
audit.py        the audit trail
alerts/         telling the operator what needs them
"""
