"""Fill-ins: what people write where the reader's own value belongs, in English, Korean, Japanese and Chinese."""

import re
from collections.abc import Iterator

from mcp_hub_mcp.redaction.names import MAX_NAME_CHARS
from mcp_hub_mcp.redaction.shapes import Span, has_arbitrary_number, looks_like_a_password
from mcp_hub_mcp.runtime.patterns import LazyPattern

_MAX_FILL_IN_CHARS = 200

# Marked as a fill-in wherever it stands.
_MARKED = LazyPattern(
    r"(?<!\?)(?<!\?P)<[^<>=/][^<>=]{0,80}>"  # <your key>, but not a regular expression's (?P<name>
    r"|\{\{[^{}]{1,80}\}\}"  # {{key}}
    r"|%[A-Z_]{3,40}%"  # %API_KEY%
    r"|(?<![A-Za-z0-9])(?:[Yy]our|YOUR)[-_A-Z][A-Za-z0-9_-]++"  # YOUR_KEY, yourKey, your-k8s-cluster
    r"|(?<![A-Za-z0-9])[xX]{3,}+(?:[.-][xX]{2,}+)*+(?![A-Za-z0-9])"  # xxx, xxx.xxx.xxx.xxx
    r"|(?<![\w.])(?:\d{1,3}\.){1,3}+[xX](?:\.[xX]){0,2}+(?=[:/]|$)(?<=[xX]\.[xX])"  # 10.x.x.x
    r"|(?<=://)(?:IP|HOST|host|hostname)(?=:(?:PORT|port)\b)|(?<=[\w>]:)(?:PORT|port|포트)(?=/)"  # ://IP:PORT/
    r"|^[\[{][가-힣][가-힣 ]{0,30}[\]}](?=[/\\])"  # [설치 경로]/index.js
    r"|(?<![\w/])(?:ABSOLUTE_|FULL_)?PATH_TO_[A-Z_]++"
    r"|＜[^＜＞]{1,40}＞|(?<=[/.])\[[^\x00-\x7f]{1,40}\]"  # ＜テナント＞, https://[도메인].example.com
    # /path/to/folder, after up to three other folders
    r"""|(?<![^\s=:,"'])(?:[A-Za-z]:)?[/\\]?(?:[\w.-]{1,40}[/\\]){0,3}?(?i:path[/\\_-]to[/\\_-])[^\s:,"']*+"""
)
_HOST = LazyPattern(r"[\w.-]+\.(?:com|net|org|io|local|internal|kr|jp|cn)(?::\d+)?(?:/.*)?")
_IN_BRACES = LazyPattern(r"(?<![$\w])\{[^\W\d][\w-]{0,80}\}")  # {tenant}, but not ${TENANT}
# Stand-ins that look like real names. Their marks are looked for first, since nearly no value has one.
_MAY_HOLD_A_STAND_IN = LazyPattern("your|my|name", re.IGNORECASE)
_STAND_IN = LazyPattern(
    r"(?<![\w.-])(?:[a-z0-9-]{1,40}\.){0,3}your(?:\.[a-z0-9-]{1,40}){1,6}"  # your.drive.server.com
    r"|(?<![\w-])(?:your[a-z]{3,20}|my-?(?:company|domain|org|organization|tenant))(?=\.[a-z])"  # yoursite.example.net
    # The database of a connection string.
    r"|(?<=[\w\]>]/)(?:(?:my|your)[-_]?(?:db|database)(?:[-_]?name)?|(?:db|database)[-_]?name)(?=$|[?;])",
    re.IGNORECASE,
)
_NAMES_A_TEMPLATE = LazyPattern("format|template|pattern", re.IGNORECASE)
# A whole value that gives an order, addresses the reader, or names a kind of thing instead of being one.
_INSTRUCTION = LazyPattern(
    r"(?:insert|replace|enter|paste|put|fill|your)[-_ ][a-z_ .'-]*|[a-z_ -]{1,60}[-_ ]here"
    r"|change[-_ ]?(?:me|this)|todo|tbd|placeholder|\[[^\W\d][^\d\[\],]{2,60}\]"
    r"|【[^【】]+】|（[^（）]+）|my[-_][a-z]+[-_](?:id|name)|홍길동|山田太郎|张三"  # the last three are John Doe
    # It holds a word such as "here", "your" or "please".
    r"|.*(?:여기에|본인[ 의]|자신의|당신의|발급받|넣[어으기]|[하주]세요|ここに|あなたの|自分の|任意の|ください"
    r"|你的|您的|自己的|请[填输替]|填写|填入|替换|在此|此处).*|输入.{2,}"
    # It ends in "enter", or in a word such as "name", "path", "address", "account", "token" or "password".
    r"|.*(?:입력|기입|입력란|발급|入力|[가-힣]{2}(?<!설)명|이름|경로|주소|아이디|계정|사번|번호|토큰|(?<![가-힣])키"
    r"|비번|암호|도메인|名|名前|パス|アドレス|番号|トークン|キー|パスワード|名称|路径|地址|账号|工号|密钥|令牌|密码)"
    r"|(?=.*[가-힣ぁ-ヿ一-鿿])\D*(?:ID|IP|URL)",  # 프로젝트 ID
    re.IGNORECASE,
)
# A whole value that is a fill-in only where a secret is expected.
_SECRET_FILL_IN = LazyPattern(
    r"(?:[a-z]{1,10}[-_]){0,3}(?:x{3}[x_-]*|\*{3,}|\.{3}|…|your[a-z_ .-]*)"  # ghp_xxx, sk-...
    r"|string|value|redacted"
    r"|(?:(?:my|the|api|access|personal|auth|bot|client|secret)[-_ ]?){0,3}(?:key|token|secret|pass|password)"
    r"|(?-i:[A-Z_]*_(?:KEY|TOKEN|SECRET|PASSWORD|PAT))"  # the variable's name in place of its value
    r"|\{+[^\W\d][^\d{}:]*\}+|\$(?-i:[A-Z_][A-Z0-9_]*)",  # {key}, $KEY
    re.IGNORECASE,
)


def is_fill_in(value: str, *, for_a_secret: bool = False) -> bool:
    """Whether the whole of `value` only says what belongs in its place."""
    if len(value) > _MAX_FILL_IN_CHARS or _holds_a_password(value):
        return False
    if _MARKED.fullmatch(value) or _INSTRUCTION.fullmatch(value):
        return True
    # Keys and passwords are ASCII, so other words in their place are a remark.
    is_remark = not value.isascii() and not has_arbitrary_number(value)
    return for_a_secret and (is_remark or _SECRET_FILL_IN.fullmatch(value) is not None)


def fill_in_spans(name: str, value: str) -> Iterator[Span]:
    """The fill-ins inside a longer value, as in `https://<your-site>.example.com`."""
    # In a format or a route, such as "{time} {message}" or /items/{id}, braces are the program's to fill in.
    starts_with_one_pair = value.startswith("{") and value.count("{") == 1 and " " not in value
    patterns = [_MARKED]
    if ("://" in value or starts_with_one_pair) and not _NAMES_A_TEMPLATE.search(name[-MAX_NAME_CHARS:]):
        patterns.append(_IN_BRACES)
    if _MAY_HOLD_A_STAND_IN.search(value) and ("://" in value or _HOST.fullmatch(value)):
        patterns.append(_STAND_IN)
    for pattern in patterns:
        yield from (match.span() for match in pattern.finditer(value) if not _holds_a_password(match[0]))


def _holds_a_password(text: str) -> bool:
    """Whether a real value is in it, as when someone fills in `<your key>` and leaves the brackets."""
    return any(map(looks_like_a_password, re.findall("[A-Za-z0-9]{8,}", text)))
