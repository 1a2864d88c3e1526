"""Programs from PATH where they fit, else conda-forge's builds in the user's cache."""

import asyncio
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import rattler

from logitd.errors import LogitdError
from logitd.local.cache import cached


@dataclass(frozen=True)
class Program:
    command: str
    major_versions: range  # those that fit
    package: str
    package_version: str

    def path(self) -> Path:
        """Blocks to install the program if there is none that fits."""
        found = shutil.which(self.command)
        if found and _major_version(found) in self.major_versions:
            return Path(found)
        return self.install_in_cache()

    def install_in_cache(self) -> Path:
        """Return the path of conda-forge's build. Blocks to install it on first use."""
        directory = cached(f"{self.package}-{self.package_version}", self._install)
        return directory / "bin" / self.command

    def _install(self, folder: Path) -> None:
        async def install() -> None:
            packages = await rattler.solve(
                ["conda-forge"],
                [f"{self.package} {self.package_version}.*"],
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(packages, folder)

        print(f"Installing {self.package} from conda-forge into {folder}", file=sys.stderr)
        try:
            asyncio.run(install())
        except Exception as error:  # rattler's exceptions have no other common base
            raise LogitdError(
                f"cannot install {self.package}: {error}\nPut {self.command} "
                f"{self.major_versions.start} or later on PATH instead."
            ) from error


def _major_version(path: str) -> int | None:
    said = subprocess.run([path, "--version"], capture_output=True, text=True, check=False)
    version = re.search(r"[ =](\d+)[. ]", said.stdout)
    return int(version[1]) if version else None


JAVA = Program("java", range(17, 26), "openjdk", "21")
REDIS = Program("redis-server", range(7, 100), "redis-server", "8")
