// Passes OpenCode's calls and events to `spanwatch hook`, and applies what that decides.
// `spanwatch setup opencode --undo` removes this file. spanwatch-seal:0:0000000000000000
import { execFile } from "node:child_process";

const PROGRAM = "spanwatch";
const EVENTS = /^(chat\.message|permission\.|question\.|session\.idle|session\.execution\.)/;

type Input = Record<string, unknown>;
type Call = { sessionID: string; id: string; tool: string; input: Input };
type Data = { sessionID: string; tool?: { callID: string }; source?: { id: string } };
type Reply = { deny?: string; input?: Input; answer?: Input };
type Method<Result = unknown> = (request: Input) => Promise<Result>;
type Session = { parentID?: string; location?: { directory: string } } | undefined;
type About = { version: number; cwd: string };

interface Version1 {
  directory: string;
  client: { session: { get: Method<{ data: Session }> }; _client: { post: Method } };
}

interface Version2 {
  location: { directory: string };
  tool?: { hook(name: string, run: (call: Call) => unknown): unknown };
  session: { get: Method<Session> };
  permission: { reply: Method };
  event: { subscribe(): AsyncIterable<{ type: string; data: Data }> };
}

// Without spanwatch there is no reply, and OpenCode goes on. A killed hook may have held a call.
function hook(payload: object): Promise<Reply> {
  return new Promise((resolve) => {
    const options = { maxBuffer: Infinity };
    const child = execFile(PROGRAM, ["hook", "--agent", "opencode"], options, (error, printed) => {
      if (error?.signal) resolve({ deny: "Tool execution aborted" });
      else resolve(error || !printed ? {} : JSON.parse(printed));
    });
    child.stdin?.on("error", () => {}).end(JSON.stringify({ ...payload, pid: process.pid }));
  });
}

function relay(about: About, getSession: (id: string) => Promise<Session>, answer: Method) {
  // The latest first. A prompt names its call only by its id.
  const calls: Call[] = [];

  async function rootOf(session: string): Promise<string> {
    const parent = (await getSession(session).catch(() => undefined))?.parentID;
    return parent ? rootOf(parent) : session;
  }

  async function onCall(call: Call): Promise<void> {
    calls.unshift(call);
    calls.splice(64);
    const root = await rootOf(call.sessionID);
    const { deny, input } = await hook({ ...about, type: "execute.before", root, call });
    if (deny) throw new Error(deny);
    if (!input) return;
    for (const name of Object.keys(call.input)) delete call.input[name];
    Object.assign(call.input, input);
  }

  async function pass(type: string, data: Data): Promise<void> {
    const id = data.tool?.callID ?? data.source?.id;
    const call = calls.find((call) => call.id === id && call.sessionID === data.sessionID);
    // Version 2 loads the plugin once for each project, and gives each the events of all.
    const location = call ? undefined : (await getSession(data.sessionID))?.location;
    if (location && location.directory !== about.cwd) return;
    const reply = await hook({ ...about, type, root: await rootOf(data.sessionID), data, call });
    if (reply.answer) await answer(reply.answer);
  }

  // OpenCode does not wait for this.
  function onEvent(type: string, data: Data): void {
    if (EVENTS.test(type)) pass(type, data).catch(() => {});
  }

  return { onCall, onEvent };
}

async function server({ client, directory }: Version1) {
  const { onCall, onEvent } = relay(
    { version: 1, cwd: directory },
    async (id) => (await client.session.get({ path: { id } })).data,
    (answer) => client._client.post(answer),
  );
  return {
    "chat.message": async ({ sessionID }: Data) => onEvent("chat.message", { sessionID }),
    "tool.execute.before": (call: Call & { callID: string }, { args }: { args: Input }) =>
      onCall({ ...call, id: call.callID, input: args }),
    event: async ({ event }: { event: { type: string; properties: Data } }) =>
      onEvent(event.type, event.properties),
  };
}

async function setup(context: Version2): Promise<void> {
  // Version 1 calls this too.
  if (!context.tool?.hook) return;
  const { onCall, onEvent } = relay(
    { version: 2, cwd: context.location.directory },
    async (sessionID) => context.session.get({ sessionID }),
    (answer) => context.permission.reply(answer),
  );
  await context.tool.hook("execute.before", onCall);
  const listen = async () => {
    for await (const { type, data } of context.event.subscribe()) onEvent(type, data);
  };
  listen().catch(() => {});
}

export default { id: "spanwatch.hook", server, setup };
