"""A real sshd and a real one-node Slurm on loopback, each with keys and settings of its own."""

import contextlib
import getpass
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import wait_until


def program(name):
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def listens(port):
    with socket.socket() as caller:
        return caller.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def server(folder, name, *arguments, environment=None):
    with open(folder / f"{name}.log", "w") as log:
        process = subprocess.Popen([program(name), *map(str, arguments)], stdout=log, stderr=log, env=environment)
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()


class Sshd:
    """The hosts `one` and `two` lead to it, `locked` too with the passphrase sesame, and `down` to a dead port."""

    def __init__(self, folder, process):
        self.process = process
        self.copies = folder / "far cache/ptxlab"
        self.environment = {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}


@contextlib.contextmanager
def sshd(folder):
    port = free_port()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    shutil.copy(folder / "user", folder / "locked")
    subprocess.run(
        ["ssh-keygen", "-q", "-p", "-a", "1", "-N", "sesame", "-f", folder / "locked"], check=True, capture_output=True
    )
    # The forced command only adds what a chatty login script would.
    (folder / "server").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        PasswordAuthentication no
        StrictModes no
        PidFile none
        SetEnv "XDG_CACHE_HOME={folder}/far cache"
        ForceCommand printf 'Welcome!'; eval "$SSH_ORIGINAL_COMMAND"
    """)
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "client").write_text(f"""
        Host down
        Port {free_port()}
        Host locked
        IdentityFile {folder}/locked
        BatchMode no
        Host * !locked
        IdentityFile {folder}/user
        Host *
        HostName 127.0.0.1
        Port {port}
        IdentitiesOnly yes
        UserKnownHostsFile {folder}/known
        BatchMode yes
    """)
    # ssh takes no other settings file from the environment.
    (folder / "bin").mkdir()
    (folder / "bin/ssh").write_text(f'#!/bin/sh\nexec {shlex.quote(program("ssh"))} -F {folder}/client "$@"\n')
    (folder / "bin/ssh").chmod(0o755)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with server(folder, "sshd", "-D", "-e", "-f", folder / "server") as process:
        wait_until(lambda: listens(port))
        yield Sshd(folder, process)


class Slurm:
    def __init__(self, folder):
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}

    def ask(self, *command):
        done = subprocess.run(command, env={**os.environ, **self.environment}, capture_output=True, text=True)
        return done.stdout.split()

    def jobs(self, states="pending,running"):
        return self.ask("squeue", "--noheader", "--format=%i", f"--states={states}")


@contextlib.contextmanager
def slurm():
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="slurm-") as name, contextlib.ExitStack() as servers:
        folder = Path(name)
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o600)
        places = [f"--{what}={folder}/{what}" for what in ("socket", "pid-file", "seed-file")]
        servers.enter_context(server(folder, "munged", "--foreground", "--force", f"--key-file={folder}/key", *places))
        wait_until((folder / "socket").exists)
        host, user = socket.gethostname().split(".")[0], getpass.getuser()
        (folder / "state").mkdir()
        settings = f"""
            ClusterName=test SlurmctldHost={host}(127.0.0.1) SlurmctldPort={free_port()} SlurmdPort={free_port()}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny SlurmUser={user} SlurmdUser={user}
            AuthInfo=socket={folder}/socket StateSaveLocation={folder}/state SlurmdSpoolDir={folder}/spool
            SlurmctldPidFile={folder}/controller.pid SlurmdPidFile={folder}/node.pid MailProg=/bin/true
            ProctrackType=proctrack/linuxproc TaskPlugin=task/none MpiDefault=none SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU SlurmdParameters=config_overrides ReturnToService=2
        """.split()
        settings += [
            "NodeName=node NodeAddr=127.0.0.1 NodeHostname=127.0.0.1 CPUs=4",
            "PartitionName=main Nodes=node Default=YES",
        ]
        (folder / "slurm.conf").write_text("\n".join(settings) + "\n")
        cluster = Slurm(folder)
        environment = {**os.environ, **cluster.environment}
        servers.enter_context(server(folder, "slurmctld", "-D", environment=environment))
        servers.enter_context(server(folder, "slurmd", "-D", "-N", "node", environment=environment))
        wait_until(
            lambda: cluster.ask("sinfo", "--noheader", "--format=%T") == ["idle"],
            lambda: "".join(log.read_text() for log in folder.glob("*.log")),
        )
        yield cluster
