"""Trajectories in ATIF, the Agent Trajectory Interchange Format of the Harbor framework. Each is one conversation.

{"schema_version": "ATIF-v1.6", "agent": {...}, "steps": [{"source": "user", "message": "Depth?"}, ...]}
"""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry, nested_value
from vocabsmith.traffic.logs.formats.agent_sessions import SUMMARISED, Thread, note_lack, session_record
from vocabsmith.traffic.logs.formats.chat_shapes import (
    RawMessage,
    has_chat_or_prompt,
    label_in,
    object_in,
    objects_in,
    stored_messages,
    stored_tools,
    string_in,
    tool_call,
    tool_result,
)
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.messages import parse_embedded_json
from vocabsmith.traffic.logs.model import BadRecord, Message, Record, Request
from vocabsmith.traffic.logs.usage import read_usage

AtifStep = Mapping[str, Any]

_SEVERAL_CALLS = "that stood for several calls, counted as one"
_SUBAGENT_FILE = "with its trajectory in another file, counted only if that file is given too"
_KEPT_WHOLE = "where an agent dropped some of its context, without saying what: later prompts are counted too long"


def recognizes(entry: LogEntry) -> bool:
    fields = entry.fields
    if "steps" not in fields or has_chat_or_prompt(entry):
        return False
    if str(fields.get("schema_version")).startswith("ATIF"):
        return True
    return "agent" in fields and nested_value(parse_embedded_json(fields["steps"]), 0, "source") is not None


def read(entry: LogEntry) -> Record:
    calls = _trajectory_calls(entry, entry.fields)
    note_lack(
        entry,
        system_prompt=any(call.history[0]["role"] != "system" for call in calls),
        tools=any(not call.tools and "tool_calls" in (call.reply or ()) for call in calls),
    )
    return session_record(entry, calls)


def _trajectory_calls(entry: LogEntry, trajectory: Mapping[str, Any]) -> list[Request]:
    """Return the calls of a trajectory, and those of the subagents inside it."""
    agent = object_in(parse_embedded_json(trajectory.get("agent")), "agent")
    defaults = replace(
        entry.request,
        tools=stored_tools(entry, agent.get("tool_definitions")),
        model=label_in(agent.get("model_name")) or entry.request.model,
        usage=None,
    )
    # Harbor puts the steps of Claude Code's subagents among those of the main agent.
    steps_by_writer: dict[str | None, list[AtifStep]] = {}
    for step in objects_in(parse_embedded_json(trajectory.get("steps")), "steps"):
        writer = None
        if nested_value(step, "extra", "is_sidechain"):
            writer = str(nested_value(step, "extra", "agent_id"))
        steps_by_writer.setdefault(writer, []).append(step)

    calls = [call for steps in steps_by_writer.values() for call in _calls(entry, steps, defaults)]
    for subagent in objects_in(parse_embedded_json(trajectory.get("subagent_trajectories")), "subagent_trajectories"):
        calls += _trajectory_calls(entry, subagent)
    return calls


def _calls(entry: LogEntry, steps: list[AtifStep], defaults: Request) -> list[Request]:
    """Return the calls in the steps of one agent. What a tool returns to the last step was never sent."""
    calls = []
    thread = Thread.of()
    for step in steps:
        source = step.get("source")
        boundary = nested_value(step, "extra", "context_management", "boundary")
        if source not in ("system", "user", "agent"):
            raise BadRecord("has a step whose `source` is not system, user or agent")
        if boundary == "replace":  # Its message only says what happened. Its observation is the new context.
            entry.note("place", SUMMARISED)
            thread = Thread.of(_system_messages(thread))
        elif boundary == "truncate":
            entry.note("place", _KEPT_WHOLE)
        elif source == "agent":
            reply = stored_messages(entry, _reply(step))
            if thread.length and not step.get("is_copied_context") and step.get("llm_call_count") != 0:
                call, thread = thread.call(_step_request(entry, step, defaults), reply)
                calls.append(call)
            else:
                thread = thread.plus(reply)
        elif step.get("message"):
            messages = entry.read_message({"role": source, "content": step["message"]})
            if not step.get("is_copied_context") or messages[0] not in _system_messages(thread):
                thread = thread.plus(messages)
        elif "message" not in step and "observation" not in step:
            raise BadRecord("has a step without a `message`")
        thread = thread.plus(stored_messages(entry, _observed(entry, step)))

    last = steps[-1]
    if last["source"] == "user" and last.get("message") and not last.get("is_copied_context"):
        calls.append(thread.call(_step_request(entry, last, defaults), [])[0])
    return calls


def _system_messages(thread: Thread) -> list[Message]:
    return list(itertools.takewhile(lambda message: message["role"] == "system", thread.messages))


def _step_request(entry: LogEntry, step: AtifStep, defaults: Request) -> Request:
    """Return a request with what a step says of its call, and no prompt yet."""
    request = replace(defaults, usage=read_usage(step.get("metrics")))
    request.model = label_in(step.get("model_name")) or defaults.model
    time = entry.time_of(step)
    if time is not None:
        request.time = time
    if label_in(step.get("reasoning_effort")):
        request.settings = entry.intern({"reasoning_effort": step["reasoning_effort"]})
    if step.get("llm_call_count") not in (None, 1):
        entry.note("step", _SEVERAL_CALLS)
        request.usage = None  # It is their sum.
    return request


def _reply(step: AtifStep) -> list[RawMessage]:
    """Return the message that an agent's step wrote, unless it is empty."""
    fields = {
        "content": step.get("message"),
        "reasoning_content": string_in(step.get("reasoning_content"), "reasoning_content"),
        "tool_calls": [
            tool_call(call.get("tool_call_id"), call.get("function_name"), call.get("arguments"))
            for call in objects_in(step.get("tool_calls"), "tool_calls")
        ],
    }
    given = {key: value for key, value in fields.items() if value}
    if not given and "message" not in step:
        raise BadRecord("has a step without a `message`")
    return [{"role": "assistant", **given}] if given else []


def _observed(entry: LogEntry, step: AtifStep) -> list[RawMessage]:
    """Return a step's tool results. A result that answers no call, such as a terminal's screen, is the user's text."""
    tool_results, others = [], []
    observation = object_in(step.get("observation"), "observation")
    if observation and "results" not in observation:
        raise BadRecord("has an observation without `results`")
    for result in objects_in(observation.get("results"), "results"):
        for reference in objects_in(result.get("subagent_trajectory_ref"), "subagent_trajectory_ref"):
            if reference.get("trajectory_path"):
                entry.note("subagent", _SUBAGENT_FILE)
        if result.get("source_call_id"):
            tool_results.append(tool_result(result["source_call_id"], result.get("content") or ""))
        elif result.get("content"):
            others.append({"role": "user", "content": result["content"]})
    return tool_results + others


FORMAT = LogFormat(name="atif", recognizes=recognizes, read=read)
