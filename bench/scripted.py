"""The scripted model that the benchmarks share: a server on loopback, and replies on each wire format."""

import json
import socketserver
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

Event = dict[str, Any]
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: %d\r\n\r\n%s"
NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"


class Call(NamedTuple):
    id: str
    name: str
    arguments: dict[str, Any]


def chat(reply: str | Call) -> list[Event]:
    choice: Event
    if isinstance(reply, Call):
        call = {"index": 0, "id": reply.id, "function": {"name": reply.name, "arguments": json.dumps(reply.arguments)}}
        choice = {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
    else:
        choice = {"delta": {"content": reply}, "finish_reason": "stop"}
    return [{"choices": [{"index": 0, **choice}], "usage": {"prompt_tokens": 500, "completion_tokens": 1}}]


def responses(reply: str | Call) -> list[Event]:
    item: Event
    if isinstance(reply, Call):
        arguments = json.dumps(reply.arguments)
        item = {"type": "function_call", "call_id": reply.id, "name": reply.name, "arguments": arguments}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    usage = {"input_tokens": 500, "output_tokens": 1, "total_tokens": 501}
    return [
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": "response", "output": [item], "usage": usage}},
    ]


def messages(reply: str | Call) -> list[Event]:
    block: Event
    if isinstance(reply, Call):
        name, stop = f"message_{reply.id}", "tool_use"
        block = {"type": "tool_use", "id": reply.id, "name": reply.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        name, stop = "message", "end_turn"
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
    usage = {"input_tokens": 500, "output_tokens": 1}
    message = {"id": name, "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]


def gemini(reply: str | Call) -> list[Event]:
    part: Event
    if isinstance(reply, Call):
        part = {"functionCall": {"name": reply.name, "args": reply.arguments}}
    else:
        part = {"text": reply}
    return [{"candidates": [{"content": {"parts": [part]}, "finishReason": "STOP"}]}]


# By the end of the request's path.
WIRES = {"/chat/completions": chat, "/responses": responses, "/messages": messages, ":streamGenerateContent": gemini}


def stream(events: list[Event]) -> bytes:
    names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    return "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events)).encode()


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 512


@contextmanager
def model(respond: Callable[[bytes], str | Call], tls: ssl.SSLContext | None = None) -> Iterator[str]:
    """Gives the server's origin. `respond` gets each request's body, on the connection's own thread."""

    # Leaner than http.server, whose own time would count against the client.
    class Connection(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError, ssl.SSLError):
                while line := self.rfile.readline():
                    self.answer(line.decode().split()[1].split("?")[0])

        def answer(self, path: str) -> None:
            length = 0
            while header := self.rfile.readline().strip().lower():
                if header.startswith(b"content-length:"):
                    length = int(header.split(b":")[1])
            body = self.rfile.read(length)
            if wire := next((wire for end, wire in WIRES.items() if path.endswith(end)), None):
                events = stream(wire(respond(body))) + (b"data: [DONE]\n\n" if wire is chat else b"")
                self.wfile.write(OK % (len(events), events))
            else:
                self.wfile.write(NOT_FOUND)

    with Server(("127.0.0.1", 0), Connection) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
