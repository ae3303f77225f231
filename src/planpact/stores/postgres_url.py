"""A PostgreSQL URL, and keeping its password out of every message."""

import re
from urllib.parse import unquote

from planpact.exceptions import UsageError

# Anything else has a character that should have been escaped, and the library's own complaint would
# then quote a piece of the password as the host or the port.
_URL = re.compile(
    r"postgres(?:ql)?://(?:(?P<user>[^:@/?]*)(?::(?P<password>[^@/?]*))?@)?"
    r"(?P<hosts>(?:(?:\[[^]@/?]*\]|[^]:@/?,[]*)(?::[0-9]*)?(?:,|(?=[/?]|$)))+)"
    r"(?P<database>/[^@?]*)?(?:\?(?P<options>[^@]*))?"
)
_SECRET_OPTION = re.compile(r"(?:^|&)(?=\w*?(?:password|secret|key))\w*+=([^&]*)")


def is_url(location: object) -> bool:
    return isinstance(location, str) and "://" in location


def malformed() -> UsageError:
    return UsageError(
        "a store is the path of a SQLite file, or a URL such as postgresql://user:password@host:5432/"
        "database, in which special characters are percent-encoded. The one given is not shown"
    )


class Url:
    def __init__(self, text: str) -> None:
        if not (found := _URL.fullmatch(text)) or not text.isprintable():
            raise malformed()
        self.text = text
        user = f"{found['user']}@" if found["user"] else ""
        self.shown = f"postgresql://{user}{found['hosts']}{found['database'] or ''}"
        secrets = [found["password"], *_SECRET_OPTION.findall(found["options"] or "")]
        self._secrets = {it for each in filter(None, secrets) for it in (each, unquote(each))}
        others = _SECRET_OPTION.sub("", found["options"] or "").lstrip("&")
        self.without_secrets = f"{self.shown}?{others}" if others else self.shown

    def masked(self, text: str) -> str:
        for each in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(each, "***")
        return text
