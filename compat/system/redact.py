"""The one place that knows what a secret is. All that compat stores or shows passes through here."""

import html
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from urllib.parse import quote, unquote

MASK = "****"
_SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|CONNECTION_STRING|(TOKEN|(API|ACCESS|PRIVATE)_?KEY)S?(?![A-Z])"
    r"|(?<![A-Z])(KEYS?|PAT|PASS|PSK|JWT|AUTH|AUTHORIZATION|BEARER|COOKIE|DSN|WEBHOOK)(?![A-Z])|_PWD$"
)
_HARMLESS_NAME = re.compile(r"(CACHE|PUBLIC|GPG|SORT|CONFIG)_KEY|_(FILE|PATH|DIR|SOCK|NAME|TYPE|METHOD|USER(NAME)?)$")
_IN_ADDRESS = re.compile(
    # Over HTTP a user name alone can be a token. `ssh://git@` is none.
    r"(?:(?<=https://)|(?<=http://)|(?<=://)(?=[^/\s:@]{0,256}:))[^/\s]{1,2048}(?=@)"
    # A password with a slash makes the address invalid, so errors quote it. What follows the colon is then no port.
    r"""|(?:(?<=https://)|(?<=http://))[^/\s:@\[]{0,256}:(?!\d+\b)[^\s@"']{1,2048}(?=@)"""
)
_IN_QUERY = re.compile(
    r"(?i)([?&](?:amp;|\\u0026)?[\w.-]{0,30}(?:token|key|secret|sig|signature|password|auth|credential)=)"
    r"""([^&#\s"'<>\\)`|]+)"""
)
_WORD_OR_NUMBER = re.compile(r"[a-z]{,12}|[\d.]{,16}")
_SHORTEST = 6
"""Masking a shorter value would garble the error lines that a diagnosis reads."""
_learnt: set[tuple[str, str]] = set()


def learn(env: Mapping[str, str]) -> None:
    """Adds the secrets among these variables to those of compat's own environment."""
    _learnt.update(env.items())


def mask(text: str) -> str:
    """Returns what another program said, without secrets."""
    return _without(_secrets(), text)


def mask_own(text: str) -> str:
    """Returns a result or a message of compat's, without secrets.

    A password that is a plain word or number stays: here it is a label, a key or a figure, which must not change.
    """
    return _without((secret for secret in _secrets() if not _WORD_OR_NUMBER.fullmatch(secret)), text)


def mask_bytes(data: bytes) -> bytes:
    return os.fsencode(mask(os.fsdecode(data)))


def mask_addresses(text: str) -> str:
    """Returns the text without the credentials in its addresses. That is the same in any environment."""
    if "@" in text:
        text = _IN_ADDRESS.sub(MASK, text)
    return _IN_QUERY.sub(rf"\1{MASK}", text)


def mask_variables(env: Mapping[str, str]) -> dict[str, str]:
    return {name: MASK if _is_secret(name) else value for name, value in env.items()}


def _without(secrets: Iterable[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
        if "..." in text and (secret[:_SHORTEST] in text or secret[-_SHORTEST:] in text):
            for length in range(len(secret), _SHORTEST - 1, -1):  # pytest cuts the middle out of a long value
                text = text.replace(f"{secret[:length]}...", f"{MASK}...")
                text = text.replace(f"...{secret[-length:]}", f"...{MASK}")
    return mask_addresses(text)


def _secrets() -> list[str]:
    """Returns each secret as it may be spelt, the longest first, since one may hold another."""
    variables = {*os.environ.items(), *_learnt.copy()}
    found = {spelling for name, value in variables for spelling in _spellings_in(name, value)}
    return sorted(found, key=len, reverse=True)


@cache
def _spellings_in(name: str, value: str) -> frozenset[str]:
    found = set()
    for secret in _secrets_in(name, value):
        if len(secret) >= _SHORTEST:
            found |= {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], html.escape(secret)}
            found |= {quote(os.fsencode(secret), safe=""), secret.encode("unicode_escape").decode()}
    return frozenset(found)


def _secrets_in(name: str, value: str) -> Iterator[str]:
    is_a_file = value.startswith("/") and os.path.exists(value)
    if _is_secret(name) and not is_a_file:
        yield from map(str.strip, [*value.splitlines(), *value.split(",")])  # a log is masked line by line
    in_addresses = [login.rpartition(":")[2] for login in _IN_ADDRESS.findall(value) if ":" in login]
    in_addresses += [secret for _, secret in _IN_QUERY.findall(value)]
    yield from in_addresses
    yield from map(unquote, in_addresses)


@cache
def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name.upper())) and not _HARMLESS_NAME.search(name.upper())
