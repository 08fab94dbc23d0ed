"""A certificate as a company's own authority would give it: made by OpenSSL, with an intermediate one."""

import subprocess

from mailprint.local.fetch import server_prefix

_AUTHORITY = "-addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign"


def company_certificate(folder, alternative_name, dates="-days 2"):
    """The files of the chain, its key and the root."""
    folder.mkdir(parents=True)
    leaf = f"-addext basicConstraints=CA:false -addext subjectAltName={alternative_name}"
    for name, options in {
        "root": f"-days 2 {_AUTHORITY}",
        "middle": f"-days 2 {_AUTHORITY} -CA root.pem -CAkey root.key",
        "leaf": f"{dates} {leaf} -CA middle.pem -CAkey middle.key",
    }.items():
        request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -out {name}.pem -keyout {name}.key {options}"
        subprocess.run([server_prefix() / "bin/openssl", *request.split()], cwd=folder, check=True, capture_output=True)
    (folder / "chain.pem").write_text((folder / "leaf.pem").read_text() + (folder / "middle.pem").read_text())
    return folder / "chain.pem", folder / "leaf.key", folder / "root.pem"
