"""A stand-in for another machine: an sshd on loopback, with its own keys, home and temporary folder."""

import os
import pwd
import select
import shlex
import shutil
import socket
import subprocess
import threading
import unittest
from contextlib import suppress
from pathlib import Path

from command import SOURCE

SSHD = shutil.which("sshd", path=f"{SOURCE}/.tools/openssh/usr/sbin:{os.environ.get('PATH', '')}:/usr/sbin")


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


class Host:
    """It is called "gpu" in `config`. Its traffic passes through here, so that a test can cut or hold it."""

    def __init__(self, folder: Path):
        if not (SSHD and shutil.which("ssh")):
            raise unittest.SkipTest("needs OpenSSH's client and server")
        self.folder = folder
        self.home, self.tmp, self.config = folder / "home", folder / "tmp", folder / "ssh_config"
        self.home.mkdir()
        self.tmp.mkdir()
        self.flowing = threading.Event()
        self.flowing.set()
        self.is_cut = False
        self.on_upload = lambda total: None
        self.threads = []
        self.user, self.environment = self.choose_user()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.write_configuration(self.listener.getsockname()[1])
        self.start(self.accept)

    def choose_user(self):
        """As root, sshd insists on an account and a folder of its own.

        So it is told that it is someone else.
        """
        if os.geteuid() != 0:
            return pwd.getpwuid(os.geteuid()).pw_name, os.environ
        (self.folder / "passwd").write_text(f"visitor:*:4000:4000::{self.home}:/bin/sh\n")
        (self.folder / "group").write_text("visitor:*:4000:\n")
        return "visitor", {
            "LD_PRELOAD": "libuid_wrapper.so libnss_wrapper.so",
            "NSS_WRAPPER_PASSWD": str(self.folder / "passwd"),
            "NSS_WRAPPER_GROUP": str(self.folder / "group"),
            "UID_WRAPPER": "1",
            **{f"UID_WRAPPER_INITIAL_{kind}{what}ID": "4000" for kind in "RES" for what in "UG"},
        }

    def write_configuration(self, port):
        folder = self.folder
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known_hosts").write_text(f"gpu {(folder / 'host_key.pub').read_text()}")
        (folder / "sshd_config").write_text(f"""
            HostKey "{folder}/host_key"
            AuthorizedKeysFile "{folder}/user_key.pub"
            AuthenticationMethods publickey
            StrictModes no
            PermitUserRC no
            DisableForwarding yes
            SetEnv "HOME={self.home}"
            ForceCommand {shlex.quote(str(folder / "login"))}
        """)
        self.config.write_text(f"""
            HostName 127.0.0.1
            Port {port}
            User {self.user}
            HostKeyAlias gpu
            KexAlgorithms curve25519-sha256
            IdentityFile "{folder}/user_key"
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile "{folder}/known_hosts"
            GlobalKnownHostsFile /dev/null
            RequestTTY force
        """)

    def set_login(self, variables, script=""):
        """What each command finds there."""
        words = [f"{name}={value}" for name, value in {"TMPDIR": self.tmp, **variables}.items()]
        command = f'exec env {shlex.join(words)} /bin/sh -c "$SSH_ORIGINAL_COMMAND"'
        write_script(self.folder / "login", f'cd "$HOME"\n{script}\n{command}')

    def start(self, work, *arguments):
        self.threads.append(threading.Thread(target=work, args=arguments, daemon=True))
        self.threads[-1].start()

    def accept(self):
        with suppress(OSError):
            while True:
                self.start(self.relay, self.listener.accept()[0])

    def relay(self, client):
        server, far_end = socket.socketpair()
        with far_end:
            command = [SSHD, "-i", "-f", self.folder / "sshd_config", "-E", self.folder / "sshd.log"]
            sshd = subprocess.Popen(command, stdin=far_end, stdout=far_end, env=self.environment)
        uploaded = 0
        with client, server, suppress(OSError, EOFError):
            while self.flowing.wait() and not self.is_cut:
                for source in select.select([client, server], [], [], 0.05)[0]:
                    if not (data := source.recv(1 << 16)):
                        raise EOFError
                    (server if source is client else client).sendall(data)
                    uploaded += len(data) if source is client else 0
                    self.on_upload(uploaded)
        sshd.wait()

    def hold(self):
        """As when a cable is pulled: nothing arrives, and nothing says so."""
        self.flowing.clear()

    def cut(self):
        self.is_cut = True
        self.flowing.set()

    def stop_listening(self):
        """The port stays this test's, and refuses connections."""
        with suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut()
        self.stop_listening()
        for thread in self.threads:
            thread.join()
        self.listener.close()
