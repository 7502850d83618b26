import asyncio
import threading

from fairlab.ui.state import State, from_frame
from fairlab.ui.view import View


def test_a_result_is_dimmed_while_it_is_refitted_and_while_another_table_loads(german):
    state, gate = State(**from_frame(*german)), threading.Event()
    job = state.job("", lambda _: gate.wait(30), state.param.view_state)

    class Shown(View):
        def _build(self):
            self.body = self._follow(job, lambda _: None, status=False)
            return self.body

    async def until(opacity):
        while view.body.styles["opacity"] != opacity or "started" in (job.status, state.loading.status):
            await asyncio.sleep(0.01)

    async def scenario():
        gate.set()
        view.__panel__()
        for change in (lambda: state.remember(changed=True), lambda: state.load(lambda: gate.wait(30) and {})):
            await until("1")
            gate.clear()
            change()
            await until("0.45")
            gate.set()
        await until("1")

    view = Shown(state)
    asyncio.run(asyncio.wait_for(scenario(), 60))
