"""The official Python SDKs hold a two-turn parallel conversation with the sound demo relays."""

import json

import anthropic
import openai
from google import genai
from google.genai import types

from harness import demo, expect, finish

QUESTION = "What is the weather in Beijing and in Shanghai? Use get_weather."
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def result(arguments):
    return f"code-for-{arguments['city']}"


def chat(url, stream):
    api = openai.OpenAI(base_url=f"{url}/v1", api_key="demo").chat.completions
    messages = [{"role": "user", "content": QUESTION}]
    request = dict(model="m", messages=messages, tools=[{"type": "function", "function": {"name": "get_weather", "parameters": SCHEMA}}])

    def ask():
        if not stream:
            return api.create(**request).choices[0].message
        with api.stream(**request) as events:
            return events.get_final_completion().choices[0].message

    turn = ask()
    messages.append(turn.model_dump(exclude_none=True))
    for call in turn.tool_calls:
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result(json.loads(call.function.arguments))})
    return ask().content


def messages(url, stream):
    api = anthropic.Anthropic(base_url=url, api_key="demo").messages
    history = [{"role": "user", "content": QUESTION}]
    request = dict(model="m", max_tokens=1000, messages=history, tools=[{"name": "get_weather", "input_schema": SCHEMA}])

    def ask():
        if not stream:
            return api.create(**request).content
        with api.stream(**request) as events:
            return events.get_final_message().content

    turn = ask()
    results = [{"type": "tool_result", "tool_use_id": b.id, "content": result(b.input)} for b in turn if b.type == "tool_use"]
    history += [{"role": "assistant", "content": turn}, {"role": "user", "content": results}]
    return ask()[-1].text


def responses(url, stream):
    api = openai.OpenAI(base_url=f"{url}/v1", api_key="demo").responses
    items = [{"role": "user", "content": QUESTION}]
    request = dict(model="m", input=items, tools=[{"type": "function", "name": "get_weather", "parameters": SCHEMA}])

    def ask():
        if not stream:
            return api.create(**request)
        with api.stream(**request) as events:
            return events.get_final_response()

    turn = ask().output
    items += turn
    for call in (item for item in turn if item.type == "function_call"):
        items.append({"type": "function_call_output", "call_id": call.call_id, "output": result(json.loads(call.arguments))})
    return ask().output_text


def gemini(url, stream):
    client = genai.Client(api_key="demo", http_options={"base_url": url})
    tool = types.Tool(function_declarations=[types.FunctionDeclaration(name="get_weather", parameters_json_schema=SCHEMA)])
    contents = [types.UserContent(QUESTION)]

    def ask():
        request = dict(model="m", contents=contents, config={"tools": [tool]})
        replies = client.models.generate_content_stream(**request) if stream else [client.models.generate_content(**request)]
        return [part for reply in replies for part in reply.candidates[0].content.parts]

    turn = ask()
    calls = [part.function_call for part in turn if part.function_call]
    results = [types.Part(function_response={"id": c.id, "name": c.name, "response": {"output": result(c.args)}}) for c in calls]
    contents += [types.Content(role="model", parts=turn), types.Content(role="user", parts=results)]
    return "".join(part.text or "" for part in ask())


with demo() as base:
    for relay in ("sound", "always-thinks"):
        for converse in (chat, messages, responses, gemini):
            for stream in (False, True):
                answer = converse(f"{base}/{relay}", stream)
                found = [city for city in ("Beijing", "Shanghai") if f"code-for-{city}" in answer]
                expect(f"{relay} {converse.__name__} stream={stream}", found, ["Beijing", "Shanghai"])
finish("sdks")
