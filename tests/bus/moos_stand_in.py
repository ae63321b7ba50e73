"""A stand-in for the MOOSDB, on loopback. It follows pymoos2's idea of the protocol."""

import contextlib
import socket
import struct
import threading
from queue import SimpleQueue

from pymoos2 import MOOSMsg
from pymoos2.core import MOOSCommPkt, constants


class StandIn:
    """Serves one client. `posts` are its notifications, as names and values."""

    def __init__(self, port=0):
        self._server, self._link = socket.create_server(("127.0.0.1", port)), None
        self.port, self.posts, self.registered = self._server.getsockname()[1], [], set()
        self._mail = SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def notify(self, name, value, time_s):
        if name in self.registered:
            self._mail.put(MOOSMsg(constants.MSG_NOTIFY, name, val=value, time=time_s))

    def values(self, wanted):
        return [
            dict(pair.split("=") for pair in text.split(",", 20) if "=" in pair)
            for name, text in self.posts
            if name == wanted
        ]

    def close(self):
        for own in (self._server, self._link):
            with contextlib.suppress(OSError, AttributeError):
                own.shutdown(socket.SHUT_RDWR)
                own.close()

    def _packet(self, file):
        head = file.read(4)
        return MOOSCommPkt.unpack(head + file.read(struct.unpack("<i", head)[0] - 4))

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                self._link, _ = self._server.accept()
                with contextlib.suppress(struct.error, OSError), self._link.makefile("rb") as file:
                    file.read(constants.PROTOCOL_STRING_BUFFER_SIZE)
                    self._packet(file)
                    self._link.sendall(MOOSCommPkt.pack([MOOSMsg(constants.MSG_WELCOME)]))
                    while True:
                        for message in self._packet(file):
                            if message.msg_type == constants.MSG_REGISTER:
                                self.registered.add(message.key)
                            elif message.msg_type == constants.MSG_NOTIFY:
                                self.posts.append((message.key, message.string()))
                        mail = [self._mail.get() for _ in range(self._mail.qsize())]
                        self._link.sendall(MOOSCommPkt.pack([MOOSMsg(constants.MSG_NULL), *mail]))
