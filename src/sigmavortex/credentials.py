"""Secrets come from the environment. A job is stored with its run, so one that holds a secret is refused."""

import os
import re
from collections.abc import Mapping
from typing import Any

from sigmavortex.errors import InputError

VARIABLE_NAME = re.compile(r"[A-Z_][A-Z0-9_]*")
_SECRET_NAME = re.compile(
    r"(?:^|[._-])(?:(?:api|access|secret|private)[_-]?key|(?:api|access|auth|bearer|hf|hub)[_-]?token"
    r"|secret|passw(?:or)?d|authori[sz]ation|credentials?)$",
    re.IGNORECASE,
)
# Under one of these names, a long run of letters and digits is taken for a secret.
_DOUBTFUL_NAME = re.compile(r"(?:key|token|auth)$", re.IGNORECASE)
_RANDOM_VALUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=.-]{16,}")
_SECRET_VALUE = re.compile(
    r"(?:sk-|hf_|gsk_|ghp_|tvly-|xox.-|AKIA|AIza)(?=.*[\dA-Z])[\w-]{16,}\Z|Bearer \S+\Z"
    r"|\w+://[^/\s:@]*:[^/\s@]+@|\w+://\S*[?&](?:api_?key|key|token|access_token)="
)
# A shorter value, such as a port, would be found in texts that have nothing to do with it.
_SHORTEST_SECRET = 8


def refuse_secrets(value: Any, path: str = "") -> None:
    """Looks through nested settings. The message never quotes the value."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            refuse_secrets(inner, f"{path}.{name}".lstrip("."))
    elif isinstance(value, list | tuple):
        for inner in value:
            refuse_secrets(inner, path)
    elif type(value) in (str, int) and value and _is_secret(path, str(value)):
        raise InputError(
            f"`{path}` looks like a secret, and a job is stored with its run. Put it in an environment variable. A "
            "model takes that variable's name as its api_key_env, and a plug-in's parameter or a field of extra_body "
            "takes `{env: NAME}`."
        )


def _is_secret(path: str, value: str) -> bool:
    is_random = _DOUBTFUL_NAME.search(path) and _RANDOM_VALUE.fullmatch(value)
    return bool(_SECRET_NAME.search(path) or is_random or _SECRET_VALUE.match(value))


def with_environment(value: Any) -> Any:
    """The settings with the variable's value in place of each `{env: NAME}`."""
    if isinstance(value, list):
        return list(map(with_environment, value))
    if not isinstance(value, Mapping):
        return value
    if value.keys() != {"env"} or not VARIABLE_NAME.fullmatch(str(value["env"])):
        return {name: with_environment(inner) for name, inner in value.items()}
    if value["env"] not in os.environ:
        raise InputError(f"The job reads the environment variable {value['env']}, which is not set.")
    return os.environ[value["env"]]


def without_secrets(text: str, settings: Any) -> str:
    """The text without any value that these settings take from the environment."""
    inner = settings.values() if isinstance(settings, Mapping) else settings if isinstance(settings, list) else ()
    for value in inner:
        text = without_secrets(text, value)
    secret = os.environ.get(str(settings.get("env")), "") if isinstance(settings, Mapping) else ""
    return text.replace(secret, "[secret]") if len(secret) >= _SHORTEST_SECRET else text
