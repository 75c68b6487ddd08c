"""The TLS example keeps serving one client through another's bad handshake, and a SIGPIPE."""

import signal
import socket
import ssl
import subprocess
import sys
import tempfile

with tempfile.NamedTemporaryFile() as certificate, tempfile.NamedTemporaryFile() as key:
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost",
                    "-out", certificate.name, "-keyout", key.name], check=True, capture_output=True)
    context = ssl.create_default_context(cafile=certificate.name)
    server = subprocess.Popen([sys.argv[1], "0", certificate.name, key.name], stdout=subprocess.PIPE)
    try:
        address = ("127.0.0.1", int(server.stdout.readline()))
        good = context.wrap_socket(socket.create_connection(address, 30), server_hostname="localhost")
        for _ in range(5):
            with socket.create_connection(address, 30) as bad:
                bad.sendall(b"hello")
                while bad.recv(100):
                    pass
            server.send_signal(signal.SIGPIPE)
            good.sendall(b"x")
            assert good.recv(1) == b"x"
        server.terminate()
        assert server.wait(30) == 0
    finally:
        server.kill()
print("1 passed, 0 failed")
