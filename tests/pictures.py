"""A picture in each API's spelling, from the user or from a tool."""

from base64 import b64encode
from io import BytesIO

import httpx
from PIL import Image

QUESTION = "What color is this image? Answer in one word."
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}


def file_of(colour, size=(64, 64), format="PNG", mode="RGB", **options):
    Image.new(mode, size, colour).save(file := BytesIO(), format, **options)
    return file.getvalue()


def url_of(data):
    return f"data:image/png;base64,{b64encode(data).decode()}"


def part(api, url):
    if api == "chat":
        return {"type": "image_url", "image_url": {"url": url}}
    if api == "responses":
        return {"type": "input_image", "image_url": url}
    head, _, data = url.partition(";base64,")
    inline = {"type": "base64", "media_type": head.removeprefix("data:"), "data": data}
    return {"type": "image", "source": inline if data else {"type": "url", "url": url}}


def from_user(api, *urls):
    question = {"type": "input_text" if api == "responses" else "text", "text": QUESTION}
    return [{"role": "user", "content": [*(part(api, url) for url in urls), question]}]


def from_tool(api, url):
    asked, parts = {"role": "user", "content": "Take a photo."}, from_user(api, url)[0]["content"]
    call = {"name": "photo", "arguments": "{}"}
    if api == "chat":
        made = {
            "role": "assistant",
            "tool_calls": [{"id": "c", "type": "function", "function": call}],
        }
        return [asked, made, {"role": "tool", "tool_call_id": "c", "content": parts}]
    if api == "responses":
        result = {"type": "function_call_output", "call_id": "c", "output": parts}
        return [asked, {"type": "function_call", "call_id": "c", **call}, result]
    use = {"type": "tool_use", "id": "c", "name": "photo", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": parts}
    return [asked, {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]


def ask(url, api, messages, path="", **fields):
    body = {"input" if api == "responses" else "messages": messages}
    if not path:
        body |= {"max_output_tokens" if api == "responses" else "max_tokens": 8, "temperature": 0}
    return httpx.post(url + PATHS[api] + path, json={"model": "m", **body, **fields}, timeout=120)


def text_and_prompt_tokens(api, reply):
    body = reply.raise_for_status().json()
    usage = body["usage"]
    if api == "chat":
        return body["choices"][0]["message"]["content"], usage["prompt_tokens"]
    if api == "responses":
        return body["output"][0]["content"][0]["text"], usage["input_tokens"]
    return body["content"][0]["text"], usage["input_tokens"] + usage["cache_read_input_tokens"]
