"""Starts a program, and sends it the messages of a file. It exits as a shell would say that the program did."""
import contextlib, socket, subprocess, sys, time

role, kind, host, port, path, *command = sys.argv[1:]
family = socket.AF_UNIX if port == "0" else socket.AF_INET6 if ":" in host else socket.AF_INET
place = (host, int(port)) if port != "0" else "\0" + host[1:] if host.startswith("@") else host
link = socket.socket(family, getattr(socket, "SOCK_" + kind.upper()))
if role == "client" or port != "0":  # this fails if another process has the port
    with link.dup() if role == "client" else socket.socket(family, link.type) as own:
        own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind != "dgram")
        own.bind(place)
if role == "client" and kind != "dgram":
    link.listen()
program = subprocess.Popen(command, stdin=subprocess.DEVNULL) if command else None
link.settimeout(30)
with contextlib.suppress(OSError):  # the program may end the connection at any time
    if role == "client" and kind != "dgram":
        link = link.accept()[0]
    elif role == "client":
        link.connect(link.recvfrom(65536)[1])
    else:
        time.sleep(1 if program else 3)
        for _ in range(300):
            if not link.connect_ex(place):
                break
            time.sleep(0.1)
    link.settimeout(0.05)
    data = open(path, "rb").read()
    while data:
        end = 4 + int.from_bytes(data[:4], "little")
        link.sendall(data[4:end])
        data = data[end:]
        time.sleep(0.02)
        with contextlib.suppress(socket.timeout):
            print(link.recv(1 << 20), flush=True)
    time.sleep(0.2)
    link.shutdown(socket.SHUT_WR)
if program:
    with contextlib.suppress(subprocess.TimeoutExpired):
        status = program.wait(2)
        sys.exit(128 - status if status < 0 else status)
    program.kill()
