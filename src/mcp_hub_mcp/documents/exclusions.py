"""Files that stay out of the index on purpose. Each function gives the reason, or None for a file that may be read."""

import re
from pathlib import PurePath

from mcp_hub_mcp.messages import Message

# Kubernetes mounts a ConfigMap as links into a hidden folder with such a name.
CONFIGMAP_FOLDER = re.compile(r"\.\.\d{4}_[\d_.]+")

_TEMPORARY_FILE = re.compile(
    r"~\$.*|#.*#|.*~|.*\.(?:bak|orig|swp|tmp|part|crdownload)", re.IGNORECASE | re.DOTALL
)
# What operating systems, archivers, NAS boxes and package managers leave.
_PROGRAM_DATA = {
    *("__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found", "Thumbs.db", "desktop.ini"),
    *("node_modules", "__pycache__"),
}

# Formats for prose. In these, "secrets.md" is a guide to secrets, and a key is an example.
_PROSE_SUFFIXES = {".md", ".markdown", ".mdx", ".rst", ".adoc", ".html", ".htm", ".pdf", ".docx", ".pptx"}
_CREDENTIALS_NAME = re.compile(
    r"""
    # Keys, key stores, environment files and Terraform's values, also with a further suffix: prod.env.local
    .*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|ovpn|env|tfvars|tfstate|publishsettings)(?:\..*)?
    | id_(?:rsa|dsa|ecdsa|ed25519).* | ssh_host_.*_key
    # Named for what they hold: credentials.json, db_password.txt, secrets.prod.yaml, but not password-policy.txt
    | (?:credentials?|creds|secrets?|passwords?|passwd|(?:api|access|private)[-_ ]?keys?)(?:\..*)?
    | .*[-_.](?:credentials?|creds|secrets?|passwords?|(?:api|access|private)[-_]?keys?)
      (?:\.(?:txt|csv|xlsx|json|ya?ml|toml|ini|conf|cfg|properties|xml))?
    | (?:.*[-_.])?token(?:\.(?:txt|json))?
    # Where well-known programs keep theirs
    | (?:_?netrc|npmrc|pypirc|htpasswd|pgpass|shadow|env|envrc)(?:\.(?:conf|txt|local|dev|prod|production))?
    | (?:.*\.)?kubeconfig(?:\..*)? | auth\.json | wp-config\.php | local\.settings\.json
    | (?:client_secret|service[-_]?account).*\.json
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CREDENTIALS_FOLDERS = {"secrets", "credentials"}
# Key files go by any name: a cloud's service account, a kubeconfig, a Kubernetes Secret.
_CREDENTIALS_CONTENT = re.compile(
    r"""-----BEGIN[ A-Z0-9]{0,20}\ PRIVATE\ KEY(?:\ BLOCK)?-----(?:\s|\\[rn]){1,40}[A-Za-z0-9]
    | ^PuTTY-User-Key-File-\d | ^AGE-SECRET-KEY-1 | client-key-data:\ *\w{40} | ^kind:\ Secret$
    """,
    re.VERBOSE | re.MULTILINE,
)


def why_ignored(name: str) -> Message | None:
    """Why a file or folder of this name is no document: nobody put it there to be read."""
    if name.startswith("."):
        return Message("skipped.hidden")
    if _TEMPORARY_FILE.fullmatch(name):
        return Message("skipped.temporary")
    if name in _PROGRAM_DATA:
        return Message("skipped.program_data")
    return None


def why_name_is_secret(path: PurePath) -> Message | None:
    """Why a path, relative to the documents folder, suggests credentials."""
    if path.suffix.lower() in _PROSE_SUFFIXES:
        return None
    folders = {folder.lower() for folder in path.parent.parts}
    if _CREDENTIALS_NAME.fullmatch(path.name) or folders & _CREDENTIALS_FOLDERS:
        return Message("skipped.named_like_credentials")
    return None


def why_text_is_secret(path: PurePath, text: str) -> Message | None:
    """Why a file's text suggests credentials."""
    if path.suffix.lower() not in _PROSE_SUFFIXES and _CREDENTIALS_CONTENT.search(text):
        return Message("skipped.holds_credentials")
    return None
