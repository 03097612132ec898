"""graph.py invoke|ainvoke ITEMS [DATABASE]: a fan-out in LangGraph, with one `Send` an item and one join.

Its nodes only count themselves, and it prints that count. With a database, it has the SQLite checkpointer.
"""

import asyncio
import operator
import sys
from contextlib import AsyncExitStack, ExitStack
from typing import Annotated, Any, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

CONFIG: RunnableConfig = {"configurable": {"thread_id": "run"}}


class State(TypedDict):
    items: int
    done: Annotated[int, operator.add]


def fan_out(state: State) -> list[Send]:
    return [Send("work", item) for item in range(state["items"])]


def work(state: object) -> dict[str, int]:
    return {"done": 1}


async def work_async(state: object) -> dict[str, int]:
    return {"done": 1}


def graph(node: Any) -> StateGraph[State]:
    builder = StateGraph(State).add_node("work", node).add_node("join", lambda state: {})
    return builder.add_conditional_edges(START, fan_out, ["work"]).add_edge("work", "join").add_edge("join", END)


# Each mode imports only the checkpointer that it uses, since imports count toward its time.
def invoke(state: State, database: str | None) -> Any:
    with ExitStack() as stack:
        saver = None
        if database:
            from langgraph.checkpoint.sqlite import SqliteSaver

            saver = stack.enter_context(SqliteSaver.from_conn_string(database))
        return graph(work).compile(saver).invoke(state, CONFIG)


async def ainvoke(state: State, database: str | None) -> Any:
    async with AsyncExitStack() as stack:
        saver = None
        if database:
            from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

            saver = await stack.enter_async_context(AsyncSqliteSaver.from_conn_string(database))
        return await graph(work_async).compile(saver).ainvoke(state, CONFIG)


def main(mode: str, items: str, database: str | None = None) -> None:
    state = State(items=int(items), done=0)
    print((invoke(state, database) if mode == "invoke" else asyncio.run(ainvoke(state, database)))["done"])


if __name__ == "__main__":
    main(*sys.argv[1:])
