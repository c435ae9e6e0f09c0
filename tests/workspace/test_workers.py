import asyncio
import threading

from crewboard.workspace.workers import concurrent_sandboxes, on_worker, run_began


def test_the_oldest_runs_commands_go_first_and_each_runs_in_their_order():
    order, gates = [], [threading.Event() for _ in range(concurrent_sandboxes())]

    async def command(began, name):
        run_began.set(began)
        await on_worker(lambda _: order.append(name))

    async def crowd():
        busy = [asyncio.create_task(on_worker(lambda _, gate=gate: gate.wait(20))) for gate in gates]
        asked = [(3, "newest"), (1, "oldest"), (2, "cancelled"), (2, "middle"), (1, "oldest again")]
        waiting = {name: asyncio.create_task(command(began, name)) for began, name in asked}
        await asyncio.sleep(0)
        waiting["cancelled"].cancel()
        await asyncio.wait([waiting["cancelled"]])
        gates[0].set()
        await asyncio.wait(waiting.values())
        for gate in gates:
            gate.set()
        await asyncio.wait(busy)

    asyncio.run(crowd())
    assert order == ["oldest", "oldest again", "middle", "newest"]
