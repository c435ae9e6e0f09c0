"""crewAI's keys: those that are ours under another name, and those that have no effect here."""

from typing import Literal

from .crew import EFFORTS
from .diagnostics import Diagnostics
from .values import Table, Text

Kind = Literal["crew", "agent", "task"]

SYNONYMS = {"llm": "model", "human_input": "approval", "mcp_servers": "mcpServers"}

_SHARED = "config id security_config tool_failure_policy"
WITHOUT_EFFECT: dict[Kind, list[str]] = {
    "crew": f"""{_SHARED} after_kickoff_callbacks artifacts before_kickoff_callbacks cache chat_llm checkpoint embedder
        function_calling_llm knowledge knowledge_sources manager_agent manager_llm max_rpm memory output_log_file
        planning planning_llm process prompt_file share_crew skills step_callback stream task_callback tracing
        trained_agents_file verbose""".split(),
    "agent": f"""{_SHARED} a2a allow_code_execution allow_delegation apps artifacts cache cache_handler callbacks
        checkpoint code_execution_mode conversational date_format embedder executor_class from_repository
        function_calling_llm guardrail guardrail_max_retries i18n inject_date knowledge_config knowledge_sources
        knowledge_storage max_execution_time max_reasoning_attempts max_retry_limit max_rpm max_tokens mcps multimodal
        name planning_config prompt_template reasoning respect_context_window response_template step_callback
        system_template type use_better_compaction use_system_prompt verbose""".split(),
    "task": f"""{_SHARED} allow_crewai_trigger_context artifact async_execution callback condition converter_cls
        create_directory guardrail guardrail_max_retries guardrails input_files markdown max_retries name output_json
        output_pydantic response_model type""".split(),
}
_INSTEAD = {
    "allow_delegation": "a task's `coworkers` lets its agent delegate",
    "allow_code_execution": "the tools python and shell run code in the sandbox",
    "async_execution": "tasks run side by side whenever their `context` allows",
    "condition": "`when` skips a task",
    "guardrail": "`checks` and `reviews` send work back",
    "guardrails": "`checks` and `reviews` send work back",
    "knowledge_sources": "an agent's `knowledge` takes documents",
    "mcps": "`mcpServers` declares servers",
    "output_json": "`schema` types an answer",
    "output_pydantic": "`output` types an answer",
    "process": "tasks run in the order of their `context`, and a task with `coworkers` has a manager",
}


def no_effect(key: str, subject: str, diagnostics: Diagnostics) -> None:
    diagnostics.notice(f"`{key}` has no effect here" + (f": {_INSTEAD[key]}" if key in _INSTEAD else ""), subject)


def in_our_keys(table: Table, kind: Kind, subject: str, diagnostics: Diagnostics) -> Table:
    """Translate a table to our own keys, so that one spelling can override the other."""
    ours = Table(table.place)
    for name, value in table.items():
        key = table.key(name)
        if name in WITHOUT_EFFECT[kind]:
            no_effect(name, subject, diagnostics)
        elif name in SYNONYMS and SYNONYMS[name] in table:
            diagnostics.mistake(key.place, f"{subject}: `{name}` and `{SYNONYMS[name]}` are the same key; keep one")
        else:
            ours[Text(SYNONYMS[name], key.place) if name in SYNONYMS else key] = value
    if isinstance(model := ours.get("model"), Table) and kind != "task":
        _spread_model(model, ours, kind, subject, diagnostics)
    if kind == "agent":
        if "max_iter" in ours and isinstance(limits := ours.get("limits") or Table(ours.place), Table):
            steps = Text("steps", ours.key("max_iter").place)
            ours["limits"] = Table(limits.place, {steps: ours.pop("max_iter"), **limits})
        if str(ours.get("planning")).lower() in ("true", "false"):
            ours["planning"] = "plan-and-execute" if str(ours["planning"]).lower() == "true" else "react"
    return ours


def _spread_model(model: Table, ours: Table, kind: Kind, subject: str, diagnostics: Diagnostics) -> None:
    """Translate crewAI's `llm: {model, provider, ...}` to our `model`, `temperature` and `effort`."""
    name, provider = model.get("model"), model.get("provider")
    if isinstance(name, str) and provider and not name.startswith(f"{provider}/"):
        name = f"{provider}/{name}"
    ours["model"] = name
    used = ["model", "provider"]
    if kind == "agent" and "temperature" in model:
        ours.setdefault(model.key("temperature"), model["temperature"])
        used.append("temperature")
    if kind == "agent" and model.get("reasoning_effort") in EFFORTS:
        ours.setdefault("effort", model["reasoning_effort"])
        used.append("reasoning_effort")
    for key in model.without(*used):
        no_effect(f"llm.{key}", subject, diagnostics)
