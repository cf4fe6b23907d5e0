"""Addresses that may hold a password, and keeping such secrets out of messages."""

import os
import re
from urllib.parse import SplitResult, quote, unquote, urlsplit

_SECRET_KEY = r"\w*(?:password|passwd|pwd|token|secret|odbc_connect)\w*"
_SECRET_OPTION = re.compile(rf"[?&]{_SECRET_KEY}=([^&\s]*)", re.IGNORECASE)
_LOGIN_OPTION = re.compile(rf"(?:^|&)(?:user\w*|{_SECRET_KEY})=[^&]*", re.IGNORECASE)
# A password in a connection string, such as `host=db password=...` or `Server=db;Pwd=...`. In a location it runs to the
# next setting, whatever it holds. In a message it ends at a space, so that the rest can still be read.
_PASSWORD_KEY = r"(?:password|passwd|pwd)"
_QUOTED = r"""'(?:\\.|''|[^'\\])*'|"(?:""|[^"])*"|\{(?:\}\}|[^}])*\}"""
_PASSWORD_IN_LOCATION = re.compile(rf"(?is)({_PASSWORD_KEY}\s*=\s*)((?:{_QUOTED})?.*?)(?=(?:\s|;\s*)\w+\s*=|\Z)")
_PASSWORD_IN_TEXT = re.compile(rf"(?i)({_PASSWORD_KEY}=)(?!\*\*\*)(?:{_QUOTED}|\S+)")
_SCHEME = re.compile(r"[a-z][a-z\d+.-]*://", re.IGNORECASE)
_URL_IN_TEXT = re.compile(rf"{_SCHEME.pattern}\S+", re.IGNORECASE)
_SECRET_VARIABLE = re.compile("PASSWORD|^MYSQL_PWD$|TOKEN$|SECRET|API_KEY$|^ORCH_NOTIFY$")
_MIN_SECRET_LENGTH = 8  # a shorter secret may be an ordinary word, and is hidden only within an address

_passwords: set[str] = set()  # of every Address so far, since a library may quote one in any shape


class Address:
    """A URL or a path. It prints without its password, which only `reveal` gives."""

    def __init__(self, text: str) -> None:
        scheme, user, password, rest = _split(text)
        self._whole, self._shown = text, _without_secret_options(text)
        if password is not None:
            # Libraries disagree on where a login ends if it holds a raw @, / or ?, and may quote the rest as a host.
            self._whole = f"{scheme}{quote(user, safe='%')}:{quote(password, safe='%')}@{rest}"
            self._shown = f"{scheme}{user}@{_without_secret_options(rest)}"
        in_settings = [value for _, value in _PASSWORD_IN_LOCATION.findall(self._shown)]
        self._shown = _PASSWORD_IN_LOCATION.sub(r"\1***", self._shown)
        for secret in filter(None, [password, *_SECRET_OPTION.findall(rest), *in_settings]):
            _passwords.update([secret, quote(secret, safe="%"), unquote(secret)])

    def __str__(self) -> str:
        return self._shown

    def __repr__(self) -> str:
        return f"Address({self._shown!r})"

    @property
    def scheme(self) -> str:
        """The URL's scheme in lower case, or an empty string for a path."""
        found = _SCHEME.match(self._shown)
        return found[0].removesuffix("://").lower() if found else ""

    @property
    def is_http(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def has_password(self) -> bool:
        return self._whole != self._shown

    def reveal(self) -> str:
        return self._whole


def redacted(text: str) -> str:
    """Return the text with every known password, token and key replaced by asterisks."""
    for password in sorted(_passwords, key=len, reverse=True):
        text = text.replace(f":{password}@", ":***@")
    text = _URL_IN_TEXT.sub(lambda url: _with_password_hidden(url[0]), text)
    environment_secrets = {value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
    for secret in sorted(_passwords | environment_secrets, key=len, reverse=True):
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = text.replace(secret, "***")
    return _PASSWORD_IN_TEXT.sub(r"\1***", text)


def _with_password_hidden(url: str) -> str:
    scheme, user, password, rest = _split(url)
    return _without_secret_options(url if password is None else f"{scheme}{user}:***@{rest}")


def _split(text: str) -> tuple[str, str, str | None, str]:
    """Split an address into its scheme with the slashes, its user, its password, and all from the host on."""
    scheme = found[0] if (found := _SCHEME.match(text)) else ""
    body = text.removeprefix(scheme)
    parts = _well_formed(body)
    # In an ill-formed URL the password has characters that it should have escaped, and runs to the last @.
    login = (parts.netloc if parts else body).rpartition("@")[0]
    user, colon, password = login.partition(":")
    if not colon or "/" in user:
        return scheme, "", None, body
    return scheme, user, password, body.removeprefix(f"{login}@")


def _well_formed(body: str) -> SplitResult | None:
    """Return the parts of a URL without its scheme, or None if a password may have spilled out of the login."""
    try:
        parts = urlsplit(f"//{body}")
        _ = parts.port  # raises unless it is a number
    except ValueError:
        return None
    has_stray_at_sign = "@" in parts.path + parts.fragment + _LOGIN_OPTION.sub("", parts.query)
    return None if has_stray_at_sign or not body.startswith(parts.netloc) else parts


def _without_secret_options(url: str) -> str:
    bare = _SECRET_OPTION.sub("", url)
    return bare.replace("&", "?", 1) if "?" in url and "?" not in bare else bare
