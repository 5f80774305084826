// Tells spanwatch of OpenCode's calls and prompts, and brings back its answers.
// `spanwatch setup opencode --undo` removes this file. spanwatch-seal:0:0000000000000000
import { execFile } from "node:child_process";

const PROGRAM = "spanwatch";

type Input = Record<string, unknown>;
type Call = { id: string; tool: string; input: Input };
type Reply = { deny?: string; input?: Input; url?: string; body?: Input };
type Asked = { id: string; sessionID: string; tool?: { callID: string }; source?: { id: string } };
type EventData = Asked & { requestID: string; reply?: string; inboxID: string; item?: Input };
type Parent = { parentID?: string } | undefined;

interface Version1 {
  directory: string;
  client: {
    session: { get(request: { path: { id: string } }): Promise<{ data: Parent }> };
    _client: { post(request: Reply): Promise<unknown> };
  };
}

interface Version2 {
  location: { directory: string };
  tool?: { hook(name: string, run: (call: Call & { sessionID: string }) => unknown): unknown };
  session: { get(request: { sessionID: string }): Promise<Parent> };
  permission: { reply(request: Input): Promise<unknown> };
  event: { subscribe(): AsyncIterable<{ type: string; data: EventData }> };
}

// Without spanwatch there is no reply, and OpenCode goes on. A killed hook may have held a call.
function hook(payload: object, signal?: AbortSignal): Promise<Reply> {
  return new Promise((resolve) => {
    const options = { signal, maxBuffer: Infinity };
    const child = execFile(PROGRAM, ["hook", "--agent", "opencode"], options, (error, printed) => {
      if (error?.signal || signal?.aborted) resolve({ deny: "Tool execution aborted" });
      else resolve(error || !printed ? {} : JSON.parse(printed));
    });
    child.stdin?.on("error", () => {}).end(JSON.stringify(payload));
  });
}

function relay(version: number, cwd: string, getParent: (session: string) => Promise<Parent>) {
  // The sessions that are at work, each with its calls, and a way to let go of its hooks.
  const turns = new Map<string, { calls: Map<string, Call>; over: AbortController }>();
  const asked = new Map<string, { call: Call; closed: AbortController; reply: Promise<Reply> }>();

  async function rootOf(session: string): Promise<string> {
    const parent = (await getParent(session).catch(() => undefined))?.parentID;
    return parent ? rootOf(parent) : session;
  }

  async function send(event: string, own: string, more: object, signal?: AbortSignal) {
    const session = await rootOf(own);
    const subagent = session === own ? undefined : own;
    return hook({ event, version, session, subagent, cwd, ...more }, signal);
  }

  function turnOf(session: string) {
    const turn = turns.get(session) ?? { calls: new Map(), over: new AbortController() };
    turns.set(session, turn);
    return turn;
  }

  return {
    prompt(session: string, turn: string): void {
      if (!turns.has(session)) void send("prompt", session, { turn }, turnOf(session).over.signal);
    },
    async call(session: string, call: Call): Promise<void> {
      const turn = turnOf(session);
      turn.calls.set(call.id, call);
      const { deny, input } = await send("call", session, call, turn.over.signal);
      if (deny) throw new Error(deny);
      if (input) {
        for (const name of Object.keys(call.input)) delete call.input[name];
        Object.assign(call.input, input);
      }
    },
    async ask(request: Asked, callId = ""): Promise<Reply> {
      const call = turns.get(request.sessionID)?.calls.get(callId);
      if (!call) return {};
      const closed = new AbortController();
      const reply = send("ask", request.sessionID, { ...call, request }, closed.signal);
      asked.set(request.id, { call, closed, reply });
      return reply;
    },
    async answered({ sessionID, requestID }: EventData, rejected: boolean): Promise<void> {
      const open = asked.get(requestID);
      asked.delete(requestID);
      open?.closed.abort();
      if (await open?.reply) await send("answered", sessionID, { ...open?.call, rejected });
    },
    idle(session: string): void {
      turns.get(session)?.over.abort();
      if (turns.delete(session)) void send("idle", session, {});
    },
  };
}

async function server({ client, directory }: Version1) {
  const get = async (id: string) => (await client.session.get({ path: { id } })).data;
  const spanwatch = relay(1, directory, get);

  async function take(type: string, data: EventData): Promise<void> {
    if (type === "session.idle") spanwatch.idle(data.sessionID);
    if (/^(permission|question)\.(replied|rejected)$/.test(type)) {
      await spanwatch.answered(data, data.reply === "reject" || type === "question.rejected");
    }
    if (/^(permission|question)\.asked$/.test(type)) {
      const { url, body } = await spanwatch.ask(data, data.tool?.callID);
      if (url) await client._client.post({ url, body });
    }
  }

  return {
    "chat.message": async (input: { sessionID: string }, output: { message: { id: string } }) =>
      spanwatch.prompt(input.sessionID, output.message.id),
    "tool.execute.before": (
      { sessionID, callID, tool }: { sessionID: string; callID: string; tool: string },
      { args }: { args: Input },
    ) => spanwatch.call(sessionID, { id: callID, tool, input: args }),
    event: async ({ event }: { event: { type: string; properties: EventData } }) =>
      void take(event.type, event.properties).catch(() => {}),
  };
}

async function setup(context: Version2): Promise<void> {
  // Version 1 calls this too.
  if (!context.tool?.hook) return;
  const get = async (sessionID: string) => context.session.get({ sessionID });
  const spanwatch = relay(2, context.location.directory, get);

  async function take(type: string, data: EventData): Promise<void> {
    if (/^session\.execution\.(?!started)/.test(type)) spanwatch.idle(data.sessionID);
    if (type === "session.inbox.enqueued" && data.item?.type === "user") {
      spanwatch.prompt(data.sessionID, data.inboxID);
    }
    if (type === "permission.replied") await spanwatch.answered(data, data.reply === "reject");
    if (type === "permission.asked") {
      const { body } = await spanwatch.ask(data, data.source?.id);
      const names = { sessionID: data.sessionID, requestID: data.id };
      if (body) await context.permission.reply({ ...names, ...body });
    }
  }

  async function listen(): Promise<void> {
    for await (const { type, data } of context.event.subscribe()) take(type, data).catch(() => {});
  }

  await context.tool.hook("execute.before", ({ sessionID, id, tool, input }) =>
    spanwatch.call(sessionID, { id, tool, input }),
  );
  listen().catch(() => {});
}

export default { id: "spanwatch.hook", server, setup };
