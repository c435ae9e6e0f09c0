"""Has crewAI dispatch a script of tool calls, with no model behind them."""

from crewboard.definition.crew import Agent
from crewboard.turn import load_crewai

ANYONE = Agent(name="dev", role="Developer")


class ScriptedSteps:
    """Each step of the script is a list of calls, or an exception to raise."""

    def __init__(self, toolbox, script, first):
        self.toolbox, self.script = toolbox, enumerate(script, first)
        self.seen, self.advances, self.is_in_a_step = [], 0, False

    def begin(self, persona, brief):
        self.persona, self.brief = persona, brief

    def advance(self):
        self.advances += 1
        while not self.toolbox.has_waiting_calls:
            if self.is_in_a_step:
                self.seen.append(self.toolbox.observations())
            number, step = next(self.script, (0, None))
            if step is None:
                return False
            if isinstance(step, BaseException):
                raise step
            self.toolbox.queue(str(number), step)
            self.is_in_a_step = True
        return True


def play(toolbox, script, *, first=1, agent=ANYONE, brief="Work."):
    load_crewai()
    from crewboard.turn.crewai_agent import run_agent

    run_agent(agent, brief, steps := ScriptedSteps(toolbox, script, first), toolbox)
    return steps
