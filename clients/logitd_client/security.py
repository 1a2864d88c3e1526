"""TLS and SASL for Kafka."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

if TYPE_CHECKING:
    from ssl import SSLContext

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


@dataclass(frozen=True, kw_only=True)
class Security:
    """Naming a CA or a certificate turns TLS on. Files are read again for each new client."""

    kafka_tls: bool = False
    kafka_tls_verify: bool = True
    kafka_ca_file: str | None = None
    kafka_cert_file: str | None = None
    kafka_key_file: str | None = None
    kafka_key_password: str | None = field(default=None, repr=False)
    kafka_key_password_file: str | None = None
    kafka_sasl: Mechanism | None = None
    kafka_username: str | None = None
    kafka_password: str | None = field(default=None, repr=False)
    kafka_password_file: str | None = None

    @property
    def uses_tls(self) -> bool:
        return bool(self.kafka_tls or self.kafka_ca_file or self.kafka_cert_file)

    def security_options(self) -> dict[str, Any]:
        """For kafka-python. Raises `ValueError` if the settings do not add up."""
        options: dict[str, Any] = {"security_protocol": "SSL" if self.uses_tls else "PLAINTEXT"}
        if self.kafka_key_file and not self.kafka_cert_file:
            raise ValueError("kafka_key_file needs kafka_cert_file")
        if self.uses_tls:
            options["ssl_context"] = self._tls_context()
        sasl = self.kafka_sasl, self.kafka_username, read_secret(self, "kafka_password")
        if any(sasl):
            if not all(sasl) or self.kafka_sasl not in get_args(Mechanism):
                raise ValueError(
                    f"SASL needs kafka_sasl ({', '.join(get_args(Mechanism))}), "
                    "kafka_username, and kafka_password or kafka_password_file"
                )
            names = "sasl_mechanism", "sasl_plain_username", "sasl_plain_password"
            options |= zip(names, sasl, strict=True)
            options["security_protocol"] = f"SASL_{options['security_protocol']}"
        return options

    def _tls_context(self) -> "SSLContext":
        import ssl

        files = f"kafka_ca_file {self.kafka_ca_file}"
        try:
            context = ssl.create_default_context(cafile=self.kafka_ca_file)
            if self.kafka_cert_file:
                files = f"kafka_cert_file {self.kafka_cert_file} with its key and password"
                # Given None, OpenSSL would ask at the terminal.
                password = read_secret(self, "kafka_key_password") or ""
                context.load_cert_chain(self.kafka_cert_file, self.kafka_key_file, password)
        except OSError as error:
            raise ValueError(f"cannot load {files}, as PEM: {error}") from None
        if not self.kafka_tls_verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


def read_secret(settings: object, name: str) -> str | None:
    """The setting `name`, or the line in the file that `name_file` names. Raises `ValueError`."""
    secret: str | None = getattr(settings, name)
    if not (file := getattr(settings, f"{name}_file")):
        return secret
    if secret:
        raise ValueError(f"give either {name} or {name}_file")
    try:
        return Path(file).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise ValueError(f"cannot read {name}_file: {error.strerror}") from None
    except UnicodeError:
        raise ValueError(f"{name}_file is not UTF-8 text") from None
