"""How to reach a schema registry."""

import re
from dataclasses import dataclass, field

from logitd.errors import require
from logitd_client.security import read_secret


@dataclass(frozen=True, kw_only=True)
class RegistrySettings:
    registry: str | None = None
    registry_username: str | None = None
    registry_password: str | None = field(default=None, repr=False)
    registry_password_file: str | None = None
    registry_ca_file: str | None = None
    registry_cert_file: str | None = None

    def __post_init__(self) -> None:
        is_url = self.registry is None or re.fullmatch(r"https?://[^@\s?#]+", self.registry)
        require(bool(is_url), "registry must be an http or https URL, with no password in it")
        password = read_secret(self, "registry_password")
        require(
            bool(password) == bool(self.registry_username),
            "registry_username and registry_password go together",
        )
