// Passes pi's events to `spanwatch hook`, and applies what that decides about a call.
// `spanwatch setup pi --undo` removes this file. spanwatch-seal:0:0000000000000000
import { execFile } from "node:child_process";

const PROGRAM = "spanwatch";
const EVENTS = ["tool_execution_start", "tool_execution_end", "ui_prompt_start", "ui_prompt_end"];

type Input = Record<string, unknown>;
type Reply = { deny?: string; input?: Input };
type Session = { getSessionId(): string; getSessionFile(): string | undefined };
type Context = { cwd: string; signal?: AbortSignal; isIdle(): boolean; sessionManager: Session };
type Event = { type: string; prompt?: string; input: Input };
type Handler = (event: Event, context: Context) => unknown;

// Without spanwatch there is no reply, and pi goes on. A killed hook may have held a call.
function hook(payload: object, signal?: AbortSignal): Promise<Reply> {
  return new Promise((resolve) => {
    const options = { signal, maxBuffer: Infinity };
    const child = execFile(PROGRAM, ["hook", "--agent", "pi"], options, (error, printed) => {
      if (error?.signal || signal?.aborted) resolve({ deny: "Operation aborted" });
      else resolve(error || !printed ? {} : JSON.parse(printed));
    });
    child.stdin?.on("error", () => {}).end(JSON.stringify({ ...payload, pid: process.pid }));
  });
}

function payloadOf(event: object, context: Context): object {
  const { env } = process;
  const session = context.sessionManager.getSessionId();
  // A subagent is another pi, which inherits these and has no file.
  env.SPANWATCH_PI_PID ??= String(process.pid);
  if (env.SPANWATCH_PI_PID === String(process.pid) || context.sessionManager.getSessionFile()) {
    env.SPANWATCH_PI_SESSION = session;
  }
  const root = env.SPANWATCH_PI_SESSION;
  return { ...event, session, root, cwd: context.cwd, isIdle: context.isIdle() };
}

export default function (pi: { on(name: string, handler: Handler): void }): void {
  let sent: Promise<unknown> = Promise.resolve();
  // In order, and without making pi wait.
  function tell(event: object, context: Context): void {
    const payload = payloadOf(event, context);
    sent = sent.then(() => hook(payload)).catch(() => {});
  }

  for (const name of [...EVENTS, "agent_settled", "session_shutdown"]) pi.on(name, tell);
  pi.on("before_agent_start", ({ type, prompt }, context) => tell({ type, prompt }, context));
  pi.on("session_shutdown", () => sent);
  pi.on("tool_call", async (event, context) => {
    await sent;
    const { deny, input } = await hook(payloadOf(event, context), context.signal);
    if (deny) return { block: true, reason: deny };
    if (input) {
      for (const name of Object.keys(event.input)) delete event.input[name];
      Object.assign(event.input, input);
    }
    return undefined;
  });
}
