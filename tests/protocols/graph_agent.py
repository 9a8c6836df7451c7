"""A real graph and ToolNode around a scripted model, and the ways to hand over what it does."""

from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def refund(order: int) -> str:
    """Refunds an order."""
    return f"ledger entry {order}"


class Model(GenericFakeChatModel):
    """Streams tool calls too, in pieces as real models do."""

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        reply = next(self.messages)
        chunks = [AIMessageChunk(word) for word in reply.content.partition(" ") if word]
        for call in reply.tool_calls:
            for piece in [
                {"name": call["name"], "id": call["id"], "args": ""},
                {"args": '{"order"'},
                {"args": ": 17}"},
            ]:
                chunks.append(AIMessageChunk("", tool_call_chunks=[piece | {"index": 0}]))
        for chunk in chunks:
            yield ChatGenerationChunk(message=chunk)


def think(state):
    last = state["messages"][-1]
    if last.type == "tool":
        reply = AIMessage("It is refunded.")
    elif "refund" in last.content:
        reply = AIMessage("", tool_calls=[{"name": "refund", "args": {"order": 17}, "id": "c1"}])
    else:
        reply = AIMessage("Good day.")
    return {"messages": [Model(messages=iter([reply])).invoke(state["messages"])]}


builder = StateGraph(MessagesState)
builder.add_node("think", think)
builder.add_node("tools", ToolNode([refund]))
builder.add_edge(START, "think")
builder.add_conditional_edges("think", tools_condition)
builder.add_edge("tools", "think")
graph = builder.compile(checkpointer=InMemorySaver())


def request(text):
    return {"messages": [("user", text)]}, {"configurable": {"thread_id": "only"}}


def whole(text):
    return graph.invoke(*request(text))


def values(text):
    yield from graph.stream(*request(text), stream_mode="values")


def updates(text):
    yield from graph.stream(*request(text), stream_mode="updates")


def tokens(text):
    yield from graph.stream(*request(text), stream_mode="messages")


async def async_chunks(text):
    async for chunk, _ in graph.astream(*request(text), stream_mode="messages"):
        yield chunk
