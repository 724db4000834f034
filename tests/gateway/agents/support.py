import json

import httpx

_HTTP = httpx.Client(headers={"content-type": "application/json"}, timeout=60)
PATHS = {
    "chat_completions": "/v1/chat/completions",
    "messages": "/v1/messages",
    "responses": "/v1/responses",
}


def send(gateway, path, body):
    # In ASCII, which can spell half a character.
    return _HTTP.post(gateway.url + path, content=json.dumps(body))


def prompt_of(gateway, job=0):
    return gateway.tokenizer.decode(gateway.jobs[job].prompt)


def ignored(reply):
    return reply.headers.get("callgate-ignored", "").split(", ")


def events_of(reply):
    lines = reply.text.splitlines()
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
